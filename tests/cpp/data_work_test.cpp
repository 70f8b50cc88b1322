// Masks, quantiles, compaction and the forms that return a value, from C++.
#include <array>
#include <cmath>

#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(DataWork);

TEST_P(DataWork, WhereAndInitial) {
  const auto x = put<float>({1, NAN, 4, 2, 9, 8});
  const auto where = put<bool>({true, false, true});
  auto out = output<float>(2);
  max(device(), x.view({2, 3}), 1, out.view(), {.where = where.view(), .initial = 5});
  EXPECT_TRUE(same_bits(out.read(), {5, 8}));
  EXPECT_EQ(mean(device(), x.view({2, 3}), {.where = where.view()}), 3.75F);
  EXPECT_THROW(mean(device(), x.view(), {.initial = 1}), TypeError);
}

TEST_P(DataWork, OnlyAnElementIsSkippedForBeingNaN) {
  const auto x = put<float>({1, NAN, 4});
  EXPECT_TRUE(std::isnan(nansum(device(), x.view(), {.initial = NAN})));
}

TEST_P(DataWork, QuantilesSkipNaNIfTold) {
  const auto x = put<float>({7, NAN, 1, 3, 2, 8, 4, 6});
  auto out = output<float>(4);
  median(device(), x.view({2, 4}), 1, out.view({2}));
  EXPECT_TRUE(same_bits(out.read(), {NAN, 5, poison<float>(1)[0], poison<float>(1)[0]}));
  quantile(device(), x.view({2, 4}), std::array{0.25, 1.0}, 1, out.view({2, 2}),
           {.skips_nan = true});
  EXPECT_TRUE(same_bits(out.read(), {2, 3.5, 7, 8}));
}

TEST_P(DataWork, CompressCountsWhatDoesNotFit) {
  const auto x = put<int>({5, 6, 7, 8});
  const auto flags = put<bool>({true, false, true, true});
  auto out = output<int>(2);
  EXPECT_EQ(compress(device(), flags.view(), x.view(), out.view()), 3);
  EXPECT_TRUE(same_bits(out.read(), {5, 7}));
}

TEST_P(DataWork, ValuesAreReturned) {
  const auto x = put<float>({1, 6, 3});
  const auto weights = put<float>({2, 1, 1});
  EXPECT_EQ(vecdot(device(), x.view(), weights.view()), 11);
  EXPECT_EQ(average(device(), x.view(), weights.view()), 2.75F);
  const auto [index, margin] = argmax_margin(device(), x.view());
  EXPECT_EQ(index, 1);
  EXPECT_EQ(margin, 3);
}

TEST_P(DataWork, OffsetsMayBeSizes) {
  const auto x = put<int>({1, 5, 2});
  const auto offsets = put<std::size_t>({0, 2, 3});
  auto out = output<int>(2);
  segment_reduce(device(), "argmax", x.view(), Segments::from_offsets(device(), offsets.view()),
                 out.view());
  EXPECT_TRUE(same_bits(out.read(), {1, 2}));
}

}  // namespace
}  // namespace monofold::test
