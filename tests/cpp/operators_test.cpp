// The C++ spelling of each reduction and scan. tests/python has their bits and special values.
#include <complex>

#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Operators);

TEST_P(Operators, ReturnTheWholeArraysValue) {
  const auto x = put<float>({1, 2, 6});
  EXPECT_EQ(mean(device(), x.view()), 3);
  EXPECT_EQ(var(device(), x.view(), 1), 7);
  EXPECT_EQ(max(device(), x.view()), 6);
  if (emulated()) return;
  EXPECT_EQ(prod(device(), x.view()), 12);
  EXPECT_EQ(stddev(device(), x.view(), -0.5), 2);
  EXPECT_EQ(vector_norm(device(), x.view(), 1), 9);
  EXPECT_EQ(nanargmax(device(), x.view()), 2);
  EXPECT_TRUE(all(device(), x.view()));
  EXPECT_EQ(mean(device(), put<int8_t>({1, 2}).view()), 1.5);
}

TEST_P(Operators, TakeStdComplex) {
  const auto z = put<std::complex<float>>({{3, 4}, {0, 12}});
  EXPECT_EQ(sum(device(), z.view()), std::complex<float>(3, 16));
  EXPECT_EQ(vector_norm(device(), z.view()), 13);
  EXPECT_THROW(max(device(), z.view()), TypeError);
}

TEST_P(Operators, ANarrowVarianceRoundsTheResultAndNotTheElements) {
  const auto x = put<double>({1e9 + 1, 1e9 + 2, 1e9 + 3});
  const auto out = output<float>(1);
  var(device(), x.view(), 0, out.view());
  EXPECT_TRUE(same_bits(out.read(), {2.0F / 3}));
  if (emulated()) return;
  const auto integers = put<int32_t>({1'000'000'001, 1'000'000'003, 1'000'000'005});
  stddev(device(), integers.view(), 0, out.view(), /*ddof=*/1);
  EXPECT_TRUE(same_bits(out.read(), {2}));
  const auto mean = output<double>(1);
  reduce(device(), {"mean", "std"}, put<double>({1e9, 1e9 + 2}).view(), 0,
         {mean.view(), out.view()});
  EXPECT_TRUE(same_bits(out.read(), {1}));
}

TEST_P(Operators, NanvarLeavesNanOut) {
  EXPECT_EQ(nanvar(device(), put<float>({NAN, 1, 2, NAN, 6}).view(), /*ddof=*/1), 7);
  if (emulated()) return;
  EXPECT_EQ(nanvar(device(), put<int8_t>({1, 2}).view()), 0.25);
}

TEST_P(Operators, AComplexVarMeanHasARealVariance) {
  const auto z = put<std::complex<double>>({{1e9, 4}, {1e9 + 2, 8}});
  const auto variance = output<float>(1);
  const auto average = put<std::complex<float>>({0});
  var_mean(device(), z.view(), 0, variance.view(), average.view(), /*ddof=*/1);
  EXPECT_TRUE(same_bits(variance.read(), {10}));
  EXPECT_TRUE(same_bits(average.read(), {{1e9, 6}}));
  EXPECT_THROW(var_mean(device(), z.view(), 0, variance.view(), output<float>(1).view()),
               TypeError);
}

TEST_P(Operators, ShareOnePass) {
  const auto x = put<float>({1, 5, 3, 4});
  const auto lowest = output<float>(2);
  const auto at = output<int64_t>(2);
  reduce(device(), {"min", "argmax"}, x.view({2, 2}), /*axis=*/0, {lowest.view(), at.view()});
  EXPECT_TRUE(same_bits(lowest.read(), {1, 4}));
  EXPECT_TRUE(same_bits(at.read(), {1, 0}));
}

TEST_P(Operators, VecdotBroadcasts) {
  const auto products = output<float>(2);
  vecdot(device(), put<float>({1, 2, 3, 4}).view({2, 2}), put<float>({10, 1}).view(), -1,
         products.view());
  EXPECT_TRUE(same_bits(products.read(), {12, 34}));
}

TEST_P(Operators, ScansTakeAnAxisAndOptions) {
  const auto x = put<float>({1, 2, 3, 4});
  const auto out = output<float>(4);
  cumprod(device(), x.view({2, 2}), /*axis=*/0, out.view({2, 2}));
  EXPECT_TRUE(same_bits(out.read(), {1, 2, 3, 8}));
  cumsum(device(), x.view(), out.view(), {.exclusive = true, .reverse = true});
  EXPECT_TRUE(same_bits(out.read(), {9, 7, 4, 0}));
  EXPECT_THROW(cumulative_max(device(), x.view({2, 2}), out.view({2, 2})), ValueError);
}

TEST_P(Operators, ARecurrenceTakesArraysOrNumbers) {
  const auto a = put<float>({2, 3, 4});
  const auto b = put<float>({1, 1, 1});
  const auto h = output<float>(3);
  linear_recurrence(device(), a.view(), b.view(), 0, h.view());
  EXPECT_TRUE(same_bits(h.read(), {1, 4, 17}));
  linear_recurrence(device(), 0.5, b.view(), 0, h.view(), /*initial=*/10);
  EXPECT_TRUE(same_bits(h.read(), {6, 4, 3}));
}

}  // namespace
}  // namespace monofold::test
