// A fixture that runs each test on the CPU, and on the GPU (real or emulated) if there is one.
//
//   MONOFOLD_DEVICE_SUITE(Sum);
//   TEST_P(Sum, AddsUp) {
//     const auto x = put<float>({1, 2});
//     EXPECT_EQ(sum(device(), x.view()), 3);
//   }
#pragma once

#include <monofold/monofold.hpp>

#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

#include "buffer.hpp"

namespace monofold::test {

using example::Buffer;
using example::call_driver;

class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  static constexpr unsigned char kPoison = 0xa5;

  void SetUp() override;
  // Undoes any change to detail::tuning().
  void TearDown() override;

  const Device& device() const { return device_; }
  static bool on_gpu() { return GetParam() == "gpu"; }
  // The emulator takes about a second to compile a kernel, and runs it slowly.
  static bool emulated();

  template <class T>
  Buffer<T> put(const std::vector<T>& values) const {
    return {device_, values};
  }

  // Elements that no test expects as a result.
  template <class T>
  static std::vector<T> poison(std::size_t size) {
    T value{};
    if constexpr (!std::is_same_v<T, bool>) std::memset(&value, kPoison, sizeof(T));
    return std::vector<T>(size, value);
  }

  // An output, full of poison.
  template <class T>
  Buffer<T> output(std::size_t size) const {
    return put(poison<T>(size));
  }

 private:
  Device device_ = Cpu{};
};

#define MONOFOLD_SUITE_ON(Name, ...)                             \
  using Name = ::monofold::test::DeviceTest;                     \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(__VA_ARGS__), \
                           [](const auto& instance) { return instance.param; })
#define MONOFOLD_DEVICE_SUITE(Name) MONOFOLD_SUITE_ON(Name, "cpu", "gpu")
// For what only a GPU has: streams, graphs and scratch memory.
#define MONOFOLD_GPU_SUITE(Name) MONOFOLD_SUITE_ON(Name, "gpu")

testing::AssertionResult same_bytes(const void* actual, const void* expected, std::size_t count,
                                    std::size_t element_bytes);

// For EXPECT_TRUE. Unlike ==, it tells the zeros apart and takes a NaN to equal itself.
template <class T>
testing::AssertionResult same_bits(const std::vector<T>& actual, const std::vector<T>& expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  return same_bytes(actual.data(), expected.data(), actual.size(), sizeof(T));
}

}  // namespace monofold::test
