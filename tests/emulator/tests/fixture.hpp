// A context, the test kernels, and device memory to run them on.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver/api.hpp"
#include "error.hpp"

namespace monofold::emulator {

using Words = std::vector<std::uint32_t>;

inline constexpr unsigned kThreads = 128;

inline Result code(Code value) { return static_cast<Result>(value); }

inline void check(Result result) {
  if (result != kSuccess) throw std::runtime_error("error " + std::to_string(result));
}

inline Words counting(std::size_t size) {
  Words words(size);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

struct Shape {
  unsigned blocks = 16;
  unsigned threads = kThreads;
  unsigned cluster = 1;
};

class EmulatorTest : public testing::Test {
 protected:
  void SetUp() override {
    Context context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
  }
  void TearDown() override { check(cuMemFree_v2(data_)); }

  void upload(const Words& words) {
    check(cuMemFree_v2(data_));
    size_ = words.size();
    check(cuMemAlloc_v2(&data_, size_ * 4));
    check(cuMemcpyHtoD_v2(data_, words.data(), size_ * 4));
  }

  [[nodiscard]] Words download() const {
    Words words(size_);
    check(cuMemcpyDtoH_v2(words.data(), data_, size_ * 4));
    return words;
  }

  [[nodiscard]] Address data() const { return data_; }

  Result launch(const char* kernel, int bug = 0, Shape shape = {}, Stream stream = nullptr) {
    static const Module module = compile_test_kernels();
    Function function = nullptr;
    check(cuModuleGetFunction(&function, module, kernel));
    struct {
      Address data;
      int bug;
    } arguments{data_, bug};
    void* parameters[] = {&arguments};
    LaunchAttribute cluster{kLaunchClusterDimension, {shape.cluster, 1, 1}};
    const LaunchConfig config{
        {shape.blocks, 1, 1},       {shape.threads, 1, 1}, 0, stream, &cluster,
        shape.cluster > 1 ? 1U : 0U};
    return cuLaunchKernelEx(&config, function, parameters, nullptr);
  }

 private:
  static Module compile_test_kernels() {
    const char* options[] = {"--gpu-architecture=sm_90", "-I" MONOFOLD_INCLUDE_DIR};
    Program program = nullptr;
    check(nvrtcCreateProgram(&program, "#include \"" MONOFOLD_TEST_KERNELS "\"", "kernels.cu", 0,
                             nullptr, nullptr));
    const bool compiled = nvrtcCompileProgram(program, 2, options) == kSuccess;
    std::size_t size = 0;
    check((compiled ? nvrtcGetCUBINSize : nvrtcGetProgramLogSize)(program, &size));
    std::string output(size, '\0');
    check((compiled ? nvrtcGetCUBIN : nvrtcGetProgramLog)(program, output.data()));
    check(nvrtcDestroyProgram(&program));
    if (!compiled) throw std::runtime_error(output);
    Module module = nullptr;
    check(cuModuleLoadData(&module, output.data()));
    return module;
  }

  Address data_ = 0;
  std::size_t size_ = 0;
};

}  // namespace monofold::emulator
