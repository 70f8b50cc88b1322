# Writes a source file that holds the kernels' headers as strings, for NVRTC.
#   cmake -DROOT=<include folder> -DHEADERS=<names under it> -DOUTPUT=<file> -P embed_headers.cmake
set(names "")
set(texts "")
foreach(header IN LISTS HEADERS)
  file(READ "${ROOT}/${header}" text)
  string(APPEND names "    \"${header}\",\n")
  string(APPEND texts "R\"header(${text})header\",\n")
endforeach()
string(SHA256 digest "${names}${texts}")

file(WRITE "${OUTPUT}" "#include \"runtime/cuda/embedded_headers.hpp\"

namespace monofold::detail::gpu {

static constexpr const char* kNames[] = {
${names}};
static constexpr const char* kTexts[] = {
${texts}};

EmbeddedHeaders embedded_headers() { return {kNames, kTexts, \"${digest}\"}; }

}
")
