// The emulator is only worth running if it fails a kernel that has lost a barrier.
#include <cstdlib>

#include "support/inputs.hpp"
#include "support/jobs.hpp"

namespace monofold::test {
namespace {

MONOFOLD_GPU_SUITE(Emulator);

// A lost barrier shows as wrong bits, or as a launch that fails.
[[noreturn]] void exit_with_scan(const Device& device, const char* dropped_barrier) try {
  setenv("MONOFOLD_EMULATOR_DROP_BARRIER", dropped_barrier, 1);
  const auto values = random_values<float>(70001);
  std::_Exit(same_bits(cumsum_on(device, values), expected_cumsum(values)) ? 0 : 1);
} catch (const CudaError&) {
  std::_Exit(1);
}

TEST_P(Emulator, FailsTheScanWithABarrierRemoved) {
  if (!emulated()) GTEST_SKIP() << "only the emulator can remove a barrier";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_scan(device(), "0"), testing::ExitedWithCode(0), "");
  EXPECT_DEATH(exit_with_scan(device(), "1"), "dropping the barrier");
  EXPECT_DEATH(exit_with_scan(device(), "2"), "dropping the barrier");
}

}  // namespace
}  // namespace monofold::test
