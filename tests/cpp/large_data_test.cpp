// Accumulators, and host arrays that go through the GPU.
#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Chunks);
MONOFOLD_GPU_SUITE(HostArrays);

constexpr int64_t kElements = 40'001;
const ThroughCuda kInSmallPieces{.memory = 1 << 18};

Accumulator sum_of(const Device& device, const float* x, int64_t begin, int64_t end) {
  Accumulator range("sum", begin);
  range.update(device, view(x + begin, {end - begin}));
  return range;
}

TEST_P(Chunks, MergeFromAnyDevices) {
  const auto host = random_values<float>(kElements);
  const auto x = put(host);
  Accumulator later = sum_of(Cpu{}, host.data(), 777, 30'000);
  later.merge(sum_of(device(), x.data(), 30'000, kElements));
  Accumulator whole = sum_of(device(), x.data(), 0, 777);
  whole.merge(later);

  const auto total = output<float>(1);
  whole.result(device(), total.view({}));
  EXPECT_EQ(whole.count(), kElements);
  EXPECT_TRUE(same_bits(total.read(), {tree_fold(host)}));
}

TEST_P(Chunks, ResumeFromWhatWasSaved) {
  const auto host = random_values<float>(kElements);
  const auto x = put(host);
  Accumulator resumed = Accumulator::load(sum_of(device(), x.data(), 0, 12'345).save());
  const auto rest = view(x.data() + 12'345, {kElements - 12'345});
  resumed.scan(device(), rest, rest);

  auto expected = tree_scan(host);
  std::copy_n(host.begin(), 12'345, expected.begin());
  EXPECT_TRUE(same_bits(x.read(), expected));
}

TEST_P(Chunks, AreUnchangedByWhatIsRefused) {
  const auto x = put(random_values<float>(20));
  Accumulator running = sum_of(device(), x.data(), 0, 9);
  const std::string before = running.save();
  EXPECT_THROW(running.merge(sum_of(device(), x.data(), 10, 20)), ValueError);
  EXPECT_THROW(running.merge(sum_of(device(), x.data(), 8, 20)), ValueError);
  EXPECT_THROW(running.merge(Accumulator("max", 9)), ValueError);
  EXPECT_THROW(running.update(device(), put<double>({1}).view()), TypeError);
  EXPECT_THROW(running.restore(before.substr(0, before.size() - 1)), ValueError);
  EXPECT_EQ(running.save(), before);
}

TEST_P(HostArrays, GoThroughTheGpuInPieces) {
  auto x = random_values<float>(kElements);
  const auto expected = tree_scan(x);
  EXPECT_EQ(sum(kInSmallPieces, view(x.data(), {kElements})), expected.back());
  cumsum(kInSmallPieces, view(x.data(), {kElements}), 0, view(x.data(), {kElements}));
  EXPECT_TRUE(same_bits(x, expected));
}

TEST_P(HostArrays, CanBeStoppedBetweenPieces) {
  const auto x = random_values<float>(kElements);
  ThroughCuda stopping = kInSmallPieces;
  stopping.before_piece = [pieces = 0]() mutable {
    if (++pieces == 3) throw std::range_error("stop");
  };
  Accumulator running("sum");
  EXPECT_THROW(running.update(stopping, view(x.data(), {kElements})), std::range_error);
  EXPECT_EQ(running.count(), 0);

  float total = 0;
  running.update(kInSmallPieces, view(x.data(), {kElements}));
  running.result(Cpu{}, view(&total, {}));
  EXPECT_EQ(total, tree_fold(x));
}

}  // namespace
}  // namespace monofold::test
