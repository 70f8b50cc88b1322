// Modules, which are shared objects, and launches of their kernels.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "driver/stream.hpp"
#include "machine/buffer.hpp"
#include "machine/grid.hpp"

namespace monofold::emulator {
namespace {

constexpr unsigned kMaxBlockSize = 1024;
constexpr unsigned kMaxGridSize = 0x7FFFFFFF;
constexpr unsigned kMaxClusterSize = 8;
constexpr std::size_t kMaxArgumentBytes = 4096;

struct ModuleState {
  void* library;
};

struct FunctionState {
  std::string name;
  const KernelDescriptor* kernel;
  unsigned max_shared_bytes = 48U << 10U;
};

auto& modules() { return global<Handles<Module, ModuleState>>(); }
auto& functions() { return global<Handles<Function, FunctionState>>(); }

// An image comes with no size, but the linker puts the section headers last.
std::size_t image_size(const void* image) {
  require(std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) == 0, Code::kInvalidImage);
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  return header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize;
}

// The file stays open: dlopen knows libraries by their paths, and the sanitizer reads symbols
// there.
void* load_library(const void* image) {
  const std::size_t size = image_size(image);
  const int file = memfd_create("kernel", MFD_CLOEXEC);
  require(file >= 0, Code::kOutOfMemory, "cannot open a file for the module");
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  const bool is_written = write(file, image, size) == static_cast<ssize_t>(size);
  if (void* library = is_written ? dlopen(path.c_str(), RTLD_NOW) : nullptr) return library;
  close(file);
  throw Error{Code::kInvalidImage, is_written ? dlerror() : "cannot write the module"};
}

unsigned cluster_size(const LaunchConfig& config) {
  unsigned size = 1;
  for (unsigned i = 0; i < config.attribute_count; ++i) {
    const auto& [id, value] = config.attributes[i];
    require(compute_capability() >= 90, Code::kNotSupported,
            "this device has no clusters and overlaps no launches");
    if (id == kLaunchOverlapPrevious) continue;  // launches never overlap here
    require(id == kLaunchClusterDimension, Code::kNotSupported, "unknown launch attribute");
    size = value[0];
    require(size >= 1 && size <= kMaxClusterSize && config.grid[0] % size == 0 && value[1] == 1 &&
                value[2] == 1,
            Code::kInvalidClusterSize, "a cluster must be 1 to 8 blocks, and divide the grid");
  }
  return size;
}

void check_shape(const LaunchConfig& config, const KernelDescriptor& kernel) {
  const unsigned threads = config.block[0];
  require(
      config.grid[1] == 1 && config.grid[2] == 1 && config.block[1] == 1 && config.block[2] == 1,
      Code::kInvalidValue, "grids and blocks must be one-dimensional");
  require(config.grid[0] >= 1 && config.grid[0] <= kMaxGridSize, Code::kInvalidValue,
          "the grid size is out of range");
  require(threads >= 1 && threads % kWarpSize == 0, Code::kInvalidValue,
          "a block must be whole warps");
  require(threads <= kMaxBlockSize && static_cast<int>(threads) <= kernel.max_threads,
          Code::kInvalidValue, "the block has more threads than the kernel allows");
  require(kernel.argument_bytes <= kMaxArgumentBytes, Code::kInvalidValue,
          "the arguments take more than 4 KiB");
}

// Every run has a schedule of its own, and a program that is run again gets the same ones.
void run(const std::string& name, Launch launch) {
  static std::uint64_t runs = 0;
  const auto seed = static_cast<std::uint64_t>(setting("MONOFOLD_EMULATOR_SEED", 0));
  launch.seed = (seed << 32U) + runs++;
  launch.dropped_barrier = static_cast<int>(setting("MONOFOLD_EMULATOR_DROP_BARRIER", 0));
  try {
    Grid(launch).run();
  } catch (const Error& error) {
    throw Error{error.code, name + ": " + error.what()};
  }
}

}  // namespace

Function add_function(const KernelDescriptor& kernel) {
  Function function = nullptr;
  enter(__func__, [&] {
    function =
        functions().add(std::make_shared<FunctionState>(FunctionState{"precompiled", &kernel}));
  });
  return function;
}

extern "C" {

Result cuModuleLoadData(Module* module, const void* image) {
  return enter(__func__, [&] {
    require_context();
    *module = modules().add(std::make_shared<ModuleState>(ModuleState{load_library(image)}));
  });
}

Result cuModuleGetFunction(Function* function, Module module, const char* name) {
  return enter(__func__, [&] {
    const auto* kernel = static_cast<KernelDescriptor*>(dlsym(modules().at(module)->library, name));
    require(kernel != nullptr, Code::kNotFound);
    *function = functions().add(std::make_shared<FunctionState>(FunctionState{name, kernel}));
  });
}

// Static shared memory is known only once it is used, and is checked then.
Result cuFuncGetAttribute(int* value, int attribute, Function /*handle*/) {
  return enter(__func__, [&] {
    require(attribute == kFunctionStaticSharedBytes, Code::kNotSupported);
    *value = 0;
  });
}

Result cuFuncSetAttribute(Function handle, int attribute, int value) {
  return enter(__func__, [&] {
    require(attribute == kFunctionMaxDynamicSharedBytes, Code::kNotSupported);
    require(value >= 0 && value <= block_shared_bytes(), Code::kInvalidValue);
    functions().at(handle)->max_shared_bytes = static_cast<unsigned>(value);
  });
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function handle, void** parameters,
                        void** extra) {
  return enter(__func__, [&] {
    require_context();
    require(parameters != nullptr && extra == nullptr, Code::kInvalidValue);
    const std::shared_ptr<FunctionState> function = functions().at(handle);
    const KernelDescriptor& kernel = *function->kernel;
    check_shape(*config, kernel);
    require(config->shared_bytes <= function->max_shared_bytes, Code::kInvalidValue,
            "more dynamic shared memory than the function has been allowed");

    const auto arguments = std::make_shared<Buffer>(
        kernel.argument_bytes, std::max(kernel.argument_alignment, kVectorBytes));
    std::memcpy(arguments->data(), parameters[0], arguments->size());
    const Launch launch{.kernel = &kernel,
                        .arguments = arguments->data(),
                        .grid_size = config->grid[0],
                        .block_size = static_cast<int>(config->block[0]),
                        .cluster_size = static_cast<int>(cluster_size(*config)),
                        .multiprocessors = multiprocessor_count(),
                        .shared_bytes = config->shared_bytes,
                        .shared_limit = static_cast<std::size_t>(block_shared_bytes())};
    submit(config->stream,
           {WorkType::kKernel, [function, arguments, launch] { run(function->name, launch); }});
  });
}

}  // extern "C"
}  // namespace monofold::emulator
