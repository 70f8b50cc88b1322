// What `monofold info` shows. Where the driver or NVRTC is missing, the error says why.
#include <nanobind/stl/string.h>

#include <dlfcn.h>

#include <array>

#include "parts.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/disk_cache.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

namespace api = detail::api;
namespace gpu = detail::gpu;

// Its name, architecture, multiprocessors and bytes of memory. This makes no context.
nb::tuple describe_gpu(int ordinal) {
  int device = 0;
  MONOFOLD_CALL(cuDeviceGet, &device, ordinal);
  const auto attribute = [&](int which) {
    int value = 0;
    MONOFOLD_CALL(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  MONOFOLD_CALL(cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device);
  std::size_t bytes = 0;
  MONOFOLD_CALL(cuDeviceTotalMem_v2, &bytes, device);
  return nb::make_tuple(
      std::string(name.data()),
      10 * attribute(api::kDeviceComputeMajor) + attribute(api::kDeviceComputeMinor),
      attribute(api::kDeviceMultiprocessorCount), bytes);
}

nb::list gpus() {
  int count = 0;
  MONOFOLD_CALL(cuDeviceGetCount, &count);
  nb::list found;
  for (int ordinal = 0; ordinal < count; ++ordinal) found.append(describe_gpu(ordinal));
  return found;
}

// Its major and minor version, and its path.
nb::tuple nvrtc() {
  const auto [major, minor] = gpu::nvrtc_version();
  Dl_info library{};
  const bool is_known = dladdr(reinterpret_cast<void*>(gpu::nvrtc().nvrtcVersion), &library) != 0;
  return nb::make_tuple(major, minor, nb::bytes(is_known ? library.dli_fname : ""));
}

// Throws what a first call on the first GPU would.
void check_gpu() {
  const gpu::Queue queue(Cuda{.ordinal = 0});
  gpu::nearest_architecture(queue.context().target.architecture);
}

}  // namespace

void bind_info(nb::module_& core) {
  core.def("driver_version", &gpu::driver_version);
  core.def("gpus", &gpus);
  core.def("nvrtc", &nvrtc);
  core.def("check_gpu", &check_gpu);
  core.def("cache_folder", [] { return nb::bytes(gpu::cache_folder().c_str()); });
}

}  // namespace monofold::python
