// exp, log and log1p against long double, and the softmaxes from C++.
#include <monofold/core/math.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

template <class T>
class Math : public testing::Test {
 protected:
  using Limits = std::numeric_limits<T>;
  static constexpr std::size_t kSamples = 50'000;

  static long double ulps(T actual, long double exact) {
    if (actual == static_cast<T>(exact)) return 0;
    const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
    return std::abs(actual - exact) / std::ldexp(1.0L, exponent - Limits::digits);
  }

  // Over the whole range of exp, a little beyond it, and densely near 0.
  static std::vector<T> exponents() {
    const double reach = 1.01 * -std::log(static_cast<double>(Limits::denorm_min()));
    std::vector<T> values = random_values<T>(kSamples, -reach, reach);
    for (const T value : random_values<T>(kSamples, -2, 2)) values.push_back(value);
    return values;
  }
};

using WideTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(Math, WideTypes);

TYPED_TEST(Math, IsAsAccurateAsDocumented) {
  using T = TypeParam;
  for (const T x : this->exponents()) {
    const long double exact = std::exp(static_cast<long double>(x));
    ASSERT_LT(this->ulps(monofold::exp(x), exact), 1) << x;
    const auto y = static_cast<T>(exact);
    ASSERT_LT(this->ulps(monofold::log(y), std::log(static_cast<long double>(y))),
              sizeof(T) == 4 ? 1 : 1.5)
        << y;
    for (const T z : {y, y - 1}) {
      ASSERT_LT(this->ulps(monofold::log1p(z), std::log1p(static_cast<long double>(z))), 2) << z;
    }
  }
}

TYPED_TEST(Math, HasTheStandardSpecialValues) {
  using T = TypeParam;
  constexpr T kInf = std::numeric_limits<T>::infinity();
  constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  std::vector<T> exps;
  std::vector<T> logs;
  std::vector<T> log1ps;
  for (const T x : {T{0}, -T{0}, kInf, -kInf, -kNan}) {
    exps.push_back(monofold::exp(x));
    logs.push_back(monofold::log(x));
    log1ps.push_back(monofold::log1p(x));
  }
  EXPECT_TRUE(same_bits(exps, {1, 1, kInf, 0, kNan}));
  EXPECT_TRUE(same_bits(logs, {-kInf, -kInf, kInf, kNan, kNan}));
  EXPECT_TRUE(same_bits(log1ps, {0, -T{0}, kInf, kNan, kNan}));
  EXPECT_TRUE(same_bits<T>({monofold::log(T{1}), monofold::log1p(T{-1}), monofold::log1p(T{-2})},
                           {0, -kInf, kNan}));
}

// The formulas are frozen, so a change to any of their bits must not pass for being as accurate.
TYPED_TEST(Math, KeepsItsBits) {
  using T = TypeParam;
  std::uint64_t hash = 0;
  for (int i = -8000; i <= 8000; ++i) {
    const T y = monofold::exp(static_cast<T>(i) / 97);
    for (const T result : {y, monofold::log(y), monofold::log1p(y)}) {
      hash = hash * 1'000'003 + detail::bit_cast<detail::Bits<T>>(result);
    }
  }
  EXPECT_EQ(hash, sizeof(T) == 4 ? 5215829202254692829U : 9507133739082507242U);
}

MONOFOLD_DEVICE_SUITE(Softmax);

constexpr float kMasked = -std::numeric_limits<float>::infinity();

TEST_P(Softmax, WorksInPlaceAlongTheLastAxis) {
  auto x = put<float>({1e4, kMasked, 1e4, -3e38F, 5, kMasked});
  softmax(device(), x.view({2, 3}), x.view({2, 3}));
  EXPECT_TRUE(same_bits(x.read(), {0.5, 0, 0.5, 0, 1, 0}));
}

TEST_P(Softmax, CastsToTheTypeOfOutAlongAnyAxis) {
  const auto x = put<int>({7, 0, 7, -40});
  auto out = output<double>(4);
  log_softmax(device(), x.view({2, 2}), 0, out.view({2, 2}));
  const std::vector<double> logs = out.read();
  EXPECT_DOUBLE_EQ(logs[0], -std::log(2.0));
  EXPECT_DOUBLE_EQ(logs[1], -std::exp(-40.0));
  EXPECT_EQ(logs[2], logs[0]);
  EXPECT_EQ(logs[3], -40);
}

TEST_P(Softmax, RefusesAWrongOutBeforeWriting) {
  const auto x = put<float>({1, 2, 3, 4});
  auto integers = output<int>(4);
  auto floats = output<float>(4);
  EXPECT_THROW(softmax(device(), x.view(), integers.view()), TypeError);
  EXPECT_THROW(softmax(device(), x.view(), floats.view({2, 2})), ValueError);
  EXPECT_TRUE(same_bits(floats.read(), poison<float>(4)));
}

}  // namespace
}  // namespace monofold::test
