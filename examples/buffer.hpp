// Memory on the CPU or the GPU, for the examples and tests. It loads the CUDA driver at run time,
// so that they build with no toolkit. A program that has the toolkit would call cudaMalloc instead.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

// Calls a function of the CUDA driver, whose parameters must have the types of `arguments`.
template <class... Arguments>
void call_driver(const std::string& name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name.c_str());
  if (function == nullptr) throw std::runtime_error("no CUDA driver has " + name);
  const int result = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  if (result != 0) throw std::runtime_error(name + " failed with code " + std::to_string(result));
}

// The first GPU, made current on this thread, if there is one; or else the CPU.
inline monofold::Device best_device() {
  if (!monofold::cuda_available()) return monofold::Cpu{};
  void* context = nullptr;
  call_driver("cuDevicePrimaryCtxRetain", &context, 0);
  call_driver("cuCtxSetCurrent", context);
  return monofold::Cuda{};
}

inline const char* name_of(const monofold::Device& device) {
  return device.cuda() != nullptr ? "the GPU" : "the CPU";
}

template <class T>
class Buffer {
 public:
  // The elements start unset.
  Buffer(const monofold::Device& device, std::size_t size)
      : on_gpu_(device.cuda() != nullptr), size_(size), data_(allocate()) {}

  Buffer(const monofold::Device& device, const std::vector<T>& values)
      : Buffer(device, values.size()) {
    write(values);
  }

  T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }

  monofold::View<T> view() const { return view({size_}); }
  monofold::View<T> view(const monofold::Dims& shape) const {
    return monofold::view(data(), shape);
  }

  // Both of these wait for all work on the GPU.
  void write(const std::vector<T>& values) {
    if (values.size() != size_) throw std::length_error("the values do not fill the buffer");
    // std::vector<bool> has no array to copy from.
    const auto staged = std::make_unique<T[]>(size_);
    std::copy(values.begin(), values.end(), staged.get());
    copy("cuMemcpyHtoD_v2", data(), staged.get());
  }

  std::vector<T> read() const {
    const auto staged = std::make_unique<T[]>(size_);
    copy("cuMemcpyDtoH_v2", staged.get(), data());
    return {staged.get(), staged.get() + size_};
  }

 private:
  std::shared_ptr<T[]> allocate() const {
    if (!on_gpu_ || size_ == 0) return std::shared_ptr<T[]>(new T[size_]);
    T* memory = nullptr;
    call_driver("cuMemAlloc_v2", &memory, size_ * sizeof(T));
    return {memory, [](T* owned) { call_driver("cuMemFree_v2", owned); }};
  }

  void copy(const char* gpu_function, T* to, const T* from) const {
    if (on_gpu_ && size_ != 0) {
      call_driver("cuCtxSynchronize");
      call_driver(gpu_function, to, from, size_ * sizeof(T));
      call_driver("cuCtxSynchronize");
    } else {
      std::copy_n(from, size_, to);
    }
  }

  bool on_gpu_;
  std::size_t size_;
  std::shared_ptr<T[]> data_;
};

}  // namespace example
