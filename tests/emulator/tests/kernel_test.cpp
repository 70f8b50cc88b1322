// The emulator runs right kernels, and catches each kind of wrong one.
#include <cstdlib>
#include <string>
#include <thread>

#include "tests/fixture.hpp"

namespace monofold::emulator {
namespace {

constexpr std::size_t kSize = std::size_t{Shape{}.blocks} * kThreads;
constexpr Shape kPairs{.cluster = 2};

class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

Words counting_xor(std::uint32_t mask) {
  Words words = counting(kSize);
  for (std::uint32_t& word : words) word ^= mask;
  return words;
}

class Kernels : public EmulatorTest {
 protected:
  Words run(const char* kernel, int bug, const Words& input = counting(kSize), Shape shape = {}) {
    upload(input);
    check(launch(kernel, bug, shape));
    return download();
  }

  void expect_fault(Code expected, const char* words, const char* kernel, int bug, Shape shape = {},
                    const Words& input = Words(4 * kSize)) {
    upload(input);
    testing::internal::CaptureStderr();
    const Result result = launch(kernel, bug, shape);
    const std::string report = testing::internal::GetCapturedStderr();
    EXPECT_EQ(result, code(expected));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, report);
  }
};
using KernelsDeathTest = Kernels;

TEST_F(Kernels, ARemovedBlockBarrierChangesTheResult) {
  EXPECT_EQ(run("reverse_blocks", 0), counting_xor(kThreads - 1));
  EXPECT_NE(run("reverse_blocks", 1), counting_xor(kThreads - 1));
}

TEST_F(Kernels, EachBarrierCanBeDroppedAtRunTime) {
  for (const char* barrier : {"1", "2"}) {
    const Setting drop("MONOFOLD_EMULATOR_DROP_BARRIER", barrier);
    EXPECT_NE(run("reverse_blocks", 0), counting_xor(kThreads - 1)) << barrier;
  }
  const Setting drop("MONOFOLD_EMULATOR_DROP_BARRIER", "3");
  EXPECT_EQ(run("reverse_blocks", 0), counting_xor(kThreads - 1));
}

TEST_F(Kernels, ARemovedWarpBarrierChangesTheResult) {
  EXPECT_EQ(run("reverse_warps", 0), counting_xor(31));
  EXPECT_NE(run("reverse_warps", 1), counting_xor(31));
}

TEST_F(Kernels, ACopyLandsOnlyWhenAwaited) {
  EXPECT_EQ(run("round_trip", 0, counting(4 * kSize)), counting(4 * kSize));
  EXPECT_EQ(run("round_trip", 1, counting(4 * kSize)), Words(4 * kSize, 0x7FF77FF7));
}

TEST_F(Kernels, ShufflesExchangeWords) {
  const Words sums = run("sum_warps", 0);
  for (std::size_t i = 0; i < kSize; ++i) ASSERT_EQ(sums[i], i / 32 * 1024 + 496) << i;
}

TEST_F(Kernels, BlocksMayWaitForEarlierOnes) {
  const Words counts = run("chain", 0, Words(1000), {.blocks = 500});
  for (std::size_t i = 0; i < 500; ++i) ASSERT_EQ(counts[2 * i], i + 1);
}

TEST_F(Kernels, WaitingForABlockThatCannotStartIsADeadlock) {
  expect_fault(Code::kLaunchTimeout, "deadlock", "chain", 1);
  EXPECT_EQ(run("reverse_blocks", 0), counting_xor(kThreads - 1));
}

TEST_F(Kernels, DivergenceIsReported) {
  expect_fault(Code::kLaunchFailed, "thread 7 has exited", "sum_warps", 1);
  expect_fault(Code::kLaunchFailed, "thread 7 waits in sync_block", "sum_warps", 2);
  expect_fault(Code::kLaunchFailed, "divergent barrier", "sum_warps", 3);
}

TEST_F(Kernels, BlocksOfAClusterShareMemoryWhileBothRun) {
  EXPECT_EQ(run("swap_blocks", 0, counting(kSize), kPairs), counting_xor(kThreads));
  expect_fault(Code::kIllegalAddress, "may not have started", "swap_blocks", 1, kPairs);
  expect_fault(Code::kIllegalAddress, "has exited", "swap_blocks", 2, {.blocks = 64, .cluster = 2},
               Words(4 * kSize));
}

TEST_F(Kernels, BadAddressesFailTheLaunch) {
  expect_fault(Code::kMisalignedAddress, "misaligned access", "read_vector", 1);
  expect_fault(Code::kIllegalAddress, "prefetch out of bounds", "round_trip", 3);
}

TEST_F(Kernels, LaunchesBeyondTheLimitsFail) {
  expect_fault(Code::kInvalidValue, "more threads", "sum_warps", 0, {.threads = 256});
  expect_fault(Code::kInvalidValue, "whole warps", "sum_warps", 0, {.threads = 48});
  expect_fault(Code::kLaunchOutOfResources, "48 KiB", "sum_warps", 4);
  expect_fault(Code::kInvalidClusterSize, "divide the grid", "swap_blocks", 0, {.cluster = 3});
  const Setting ampere("MONOFOLD_EMULATOR_ARCH", "80");
  expect_fault(Code::kNotSupported, "no clusters", "swap_blocks", 0, kPairs);
}

TEST_F(Kernels, HostThreadsMayLaunchAtOnce) {
  upload(counting(kSize));
  const auto reverse_often = [this] {
    SetUp();
    for (int i = 0; i < 5; ++i) check(launch("reverse_blocks"));
  };
  {
    const std::jthread threads[] = {std::jthread(reverse_often), std::jthread(reverse_often),
                                    std::jthread(reverse_often)};
  }
  EXPECT_EQ(download(), counting_xor(kThreads - 1));
}

TEST_F(KernelsDeathTest, AReadOutOfBoundsStopsTheProgram) {
  run("read_vector", 4, Words(8));
  EXPECT_DEATH(run("read_vector", 8, Words(8)), "heap-buffer-overflow");
  EXPECT_DEATH(run("read_vector", -4, Words(8)), "heap-buffer-overflow");
  EXPECT_DEATH(run("read_vector", 4, Words(7)), "AddressSanitizer");
}

TEST_F(KernelsDeathTest, AWritePastSharedMemoryStopsTheProgram) {
  EXPECT_DEATH(run("round_trip", 2, Words(4 * kSize)), "heap-buffer-overflow");
}

}  // namespace
}  // namespace monofold::emulator
