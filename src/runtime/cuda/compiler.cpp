#include "runtime/cuda/compiler.hpp"

#include <monofold/error.hpp>

#include <algorithm>
#include <cfenv>
#include <memory>
#include <vector>

#include "core/message.hpp"
#include "runtime/cuda/disk_cache.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/embedded_headers.hpp"

namespace monofold::detail::gpu {
namespace {

void check_nvrtc(api::Result result, const char* function) {
  if (result != api::kSuccess) throw CudaError(join(function, " failed with code ", result));
}

#define MONOFOLD_CALL_NVRTC(function, ...) check_nvrtc(nvrtc().function(__VA_ARGS__), #function)

// NVRTC folds a constant such as sqrtf(2) in the calling thread's rounding mode.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

std::vector<std::string> options_for(const CompileTarget& target, int architecture) {
  std::vector<std::string> options = {
      join(architecture == target.architecture ? "-arch=sm_" : "-arch=compute_", architecture),
      "--std=c++20",
      // Generic lambdas count as host code without it.
      "-default-device",
      // Every product is rounded before it is added, as on the CPU.
      "--fmad=false",
      // NVRTC would otherwise raise the process's stack limit, and a child started meanwhile would
      // inherit that.
      "-modify-stack-limit=false",
  };
  if (target.portable) options.emplace_back("-DMONOFOLD_PORTABLE_KERNELS");
  return options;
}

std::string read_output(api::Program program, api::Result (*get_size)(api::Program, std::size_t*),
                        api::Result (*get)(api::Program, char*)) {
  std::size_t size = 0;
  check_nvrtc(get_size(program, &size), "reading NVRTC's output");
  std::string output(size, '\0');
  check_nvrtc(get(program, output.data()), "reading NVRTC's output");
  return output;
}

}  // namespace

NvrtcVersion nvrtc_version() {
  NvrtcVersion version;
  MONOFOLD_CALL_NVRTC(nvrtcVersion, &version.major, &version.minor);
  return version;
}

int nearest_architecture(int wanted) {
  int count = 0;
  MONOFOLD_CALL_NVRTC(nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(static_cast<std::size_t>(count));
  MONOFOLD_CALL_NVRTC(nvrtcGetSupportedArchs, known.data());
  std::erase_if(known, [&](int architecture) { return architecture > wanted; });
  if (known.empty()) throw CudaError(join("this NVRTC does not compile for sm_", wanted));
  return std::ranges::max(known);
}

std::string compile(const std::string& source, const CompileTarget& target) {
  const DefaultFloatEnvironment environment;
  const api::Nvrtc& library = nvrtc();
  const EmbeddedHeaders headers = embedded_headers();
  api::Program program = nullptr;
  MONOFOLD_CALL_NVRTC(nvrtcCreateProgram, &program, source.c_str(), "monofold_kernel.cu",
                      static_cast<int>(headers.names.size()), headers.texts.data(),
                      headers.names.data());
  const std::unique_ptr<api::Program, decltype(library.nvrtcDestroyProgram)> owner(
      &program, library.nvrtcDestroyProgram);

  const int architecture = nearest_architecture(target.architecture);
  const std::vector<std::string> options = options_for(target, architecture);
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);
  if (const api::Result result =
          library.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
      result != api::kSuccess) {
    const std::string log =
        read_output(program, library.nvrtcGetProgramLogSize, library.nvrtcGetProgramLog);
    // A failure that is not the source's, such as lack of memory, may leave no message.
    if (log[0] == '\0') check_nvrtc(result, "nvrtcCompileProgram");
    throw CompileFailure(log.c_str(), source);
  }
  return architecture == target.architecture
             ? read_output(program, library.nvrtcGetCUBINSize, library.nvrtcGetCUBIN)
             : read_output(program, library.nvrtcGetPTXSize, library.nvrtcGetPTX);
}

std::string cache_key(const std::string& source, const CompileTarget& target) {
  const auto [major, minor] = nvrtc_version();
  std::string key =
      join("NVRTC ", major, ".", minor, "\nheaders ", embedded_headers().digest, "\n");
  for (const std::string& option : options_for(target, nearest_architecture(target.architecture))) {
    key += join(option, "\n");
  }
  return key + source;
}

std::string compile_cached(const std::string& source, const CompileTarget& target) {
  const std::string key = cache_key(source, target);
  if (auto cached = load_from_cache(key)) return *std::move(cached);
  std::string binary = compile(source, target);
  store_in_cache(key, binary);
  return binary;
}

}  // namespace monofold::detail::gpu
