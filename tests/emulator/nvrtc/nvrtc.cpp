// NVRTC's interface, over the host compiler.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <iterator>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "driver/api.hpp"
#include "nvrtc/host_compiler.hpp"

struct monofold::detail::api::NvrtcProgram {
  emulator::Sources sources;
  emulator::Compilation compilation;
  bool has_cubin = false;  // A virtual architecture gives PTX only.
};

namespace monofold::emulator {
namespace {

constexpr Result kErrorInvalidOption = 5;
constexpr Result kErrorCompilation = 6;
constexpr Result kErrorInternal = 11;

constexpr int kArchitectures[] = {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};

struct Options {
  std::vector<std::string> flags;
  int architecture = kArchitectures[0];
  bool is_virtual = true;
};

// Options other than these concern only a GPU's code.
Options parse(std::span<const char* const> words) {
  Options options;
  for (const std::string_view word : words) {
    const std::string value(word.substr(word.find('=') + 1));
    if (word.starts_with("-D") || word.starts_with("-U") || word.starts_with("-I")) {
      options.flags.emplace_back(word);
    } else if (word.starts_with("--define-macro=")) {
      options.flags.push_back("-D" + value);
    } else if (word.starts_with("--include-path=")) {
      options.flags.push_back("-I" + value);
    } else if (word.starts_with("--gpu-architecture=") || word.starts_with("-arch=")) {
      options.is_virtual = value.starts_with("compute_");
      options.architecture =
          static_cast<int>(std::strtol(&value[value.find('_') + 1], nullptr, 10));
    }
  }
  options.flags.push_back("-DMONOFOLD_EMULATED_ARCH=" + std::to_string(options.architecture));
  return options;
}

// Like NVRTC's texts, these end in a null character, which their sizes count.
Result get_text_size(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return kSuccess;
}

Result get_text(const std::string& text, char* out) {
  std::memcpy(out, text.c_str(), text.size() + 1);
  return kSuccess;
}

}  // namespace

extern "C" {

// Caches of compiled kernels are keyed by the version, so it changes whenever the images would.
Result nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = static_cast<int>(toolchain_fingerprint() % 100'000'000);
  if (const char* version = std::getenv("MONOFOLD_EMULATOR_NVRTC")) {
    char point = 0;
    std::istringstream(version) >> *major >> point >> *minor;
  }
  return kSuccess;
}

Result nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(kArchitectures);
  return kSuccess;
}

Result nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(kArchitectures, architectures);
  return kSuccess;
}

Result nvrtcCreateProgram(Program* program, const char* source, const char* /*name*/,
                          int header_count, const char* const* headers, const char* const* names) {
  *program = new NvrtcProgram;
  (*program)->sources.main = source;
  for (int i = 0; i < header_count; ++i) (*program)->sources.headers.emplace(names[i], headers[i]);
  return kSuccess;
}

Result nvrtcDestroyProgram(Program* program) {
  delete *program;
  *program = nullptr;
  return kSuccess;
}

Result nvrtcCompileProgram(Program program, int option_count, const char* const* words) {
  const Options options = parse({words, words + option_count});
  if (std::ranges::count(kArchitectures, options.architecture) == 0) {
    program->compilation = {"", "invalid value for --gpu-architecture"};
    return kErrorInvalidOption;
  }
  try {
    program->compilation = compile_for_host(program->sources, options.flags);
  } catch (const std::exception& error) {
    program->compilation = {"", error.what()};
    return kErrorInternal;
  }
  program->has_cubin = !options.is_virtual;
  return program->compilation.image.empty() ? kErrorCompilation : kSuccess;
}

Result nvrtcGetProgramLogSize(Program program, std::size_t* size) {
  return get_text_size(program->compilation.log, size);
}

Result nvrtcGetProgramLog(Program program, char* log) {
  return get_text(program->compilation.log, log);
}

Result nvrtcGetCUBINSize(Program program, std::size_t* size) {
  *size = program->has_cubin ? program->compilation.image.size() : 0;
  return kSuccess;
}

Result nvrtcGetCUBIN(Program program, char* cubin) {
  if (program->has_cubin) std::ranges::copy(program->compilation.image, cubin);
  return kSuccess;
}

// The "PTX" is the same shared object.
Result nvrtcGetPTXSize(Program program, std::size_t* size) {
  return get_text_size(program->compilation.image, size);
}

Result nvrtcGetPTX(Program program, char* ptx) { return get_text(program->compilation.image, ptx); }

}  // extern "C"
}  // namespace monofold::emulator
