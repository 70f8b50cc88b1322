#include "nvrtc/host_compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "configuration.hpp"

namespace monofold::emulator {
namespace {

namespace fs = std::filesystem;

// clang-format off
constexpr const char* kFlags[] = {
    "-std=c++20", "-O1", "-g1", "-pipe", "-fno-exceptions", "-fno-rtti",
    // A GPU's arithmetic, and its view of memory.
    "-ffp-contract=off", "-fno-strict-aliasing",
    // Users' operators may be written for CUDA.
    "-D__host__=", "-D__device__=", "-D__forceinline__=inline",
    // Stacks are left alone, so that fibres can switch without telling the sanitizer.
    "-fsanitize=address,alignment", "-fno-sanitize-recover=all", "--param=asan-stack=0",
    "-fno-sanitize-address-use-after-scope",
    // Modules share no symbols. They find the sanitizer and the C library already loaded.
    "-shared", "-fPIC", "-fno-plt", "-fvisibility=hidden", "-fno-gnu-unique", "-nostdlib",
};
// clang-format on

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string pattern = fs::temp_directory_path() / "monofold-kernel-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make " + pattern);
    }
    path_ = pattern;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void write(const fs::path& name, std::string_view text) const {
    if (name.is_absolute() || *name.lexically_normal().begin() == "..") {
      throw std::invalid_argument("the header name " + name.string() + " leaves its directory");
    }
    fs::create_directories((path_ / name).parent_path());
    if (!(std::ofstream(path_ / name) << text << std::flush)) {
      throw std::runtime_error("cannot write " + (path_ / name).string());
    }
  }

  [[nodiscard]] std::string read(const fs::path& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name, std::ios::binary).rdbuf();
    return text.str();
  }

 private:
  fs::path path_;
};

// The sanitizer that is preloaded into this process would only slow the compiler down.
std::vector<char*> environment_without_preload() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

// Returns whether the command succeeded.
bool execute(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(),
                                environment_without_preload().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), command[0]);
  }
  return status == 0;
}

}  // namespace

Compilation compile_for_host(const Sources& sources, const std::vector<std::string>& flags) {
  const TemporaryDirectory directory;
  const std::string root = directory.path();
  for (const auto& [name, text] : sources.headers) directory.write(name, text);
  directory.write("monofold/detail/device/intrinsics.cuh", kIntrinsicsHeader);
  directory.write("monofold/emulator/runtime.hpp", kRuntimeHeader);
  directory.write("kernel.cpp", sources.main);

  std::vector<std::string> command{kCompiler, "-I" + root, "-ffile-prefix-map=" + root + "/="};
  command.insert(command.end(), std::begin(kFlags), std::end(kFlags));
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(),
                 {root + "/kernel.cpp", kDriverLibrary, "-lgcc", "-o", root + "/kernel.so"});
  const bool succeeded = execute(command, directory.path() / "log");
  return {succeeded ? directory.read("kernel.so") : "", directory.read("log")};
}

std::size_t toolchain_fingerprint() {
  std::string inputs = std::string(kCompilerVersion) + kIntrinsicsHeader + kRuntimeHeader;
  for (const char* flag : kFlags) inputs += flag;
  return std::hash<std::string>{}(inputs);
}

}  // namespace monofold::emulator
