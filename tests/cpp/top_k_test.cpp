#include <algorithm>
#include <numeric>

#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(TopK);

TEST_P(TopK, TiesGoToTheLowestIndex) {
  const auto x = put<float>({3, 2, 3, 2, 1, 1});
  auto values = output<float>(4);
  auto indices = output<int64_t>(4);
  top_k(device(), x.view({3, 2}), 2, /*axis=*/0, values.view({2, 2}), indices.view({2, 2}),
        TopKMode::smallest);
  EXPECT_TRUE(same_bits(values.read(), {1, 1, 3, 2}));
  EXPECT_TRUE(same_bits(indices.read(), {2, 2, 0, 0}));
}

TEST_P(TopK, IsTheStartOfAStableSort) {
  constexpr int kCount = 50;
  const auto host = random_values<int32_t>(30'001, -1000, 1000);
  std::vector<int64_t> order(host.size());
  std::iota(order.begin(), order.end(), 0);
  const auto element = [&](int64_t i) { return host[static_cast<std::size_t>(i)]; };
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair{-element(i), i}; });
  order.resize(kCount);
  std::vector<int32_t> best(kCount);
  std::ranges::transform(order, best.begin(), element);

  const auto x = put(host);
  auto values = output<int32_t>(kCount);
  auto indices = output<int64_t>(kCount);
  top_k(device(), x.view(), kCount, -1, values.view(), indices.view());
  EXPECT_TRUE(same_bits(values.read(), best));
  EXPECT_TRUE(same_bits(indices.read(), order));
}

TEST_P(TopK, RefusesBadArgumentsBeforeWriting) {
  const auto x = put<float>({1, 2, 3});
  auto values = output<float>(2);
  auto indices = output<int64_t>(2);
  EXPECT_THROW(top_k(device(), x.view(), 4, 0, values.view(), indices.view()), ValueError);
  EXPECT_THROW(top_k(device(), x.view(), 1, 0, values.view(), indices.view()), ValueError);
  EXPECT_THROW(top_k(device(), x.view(), 2, 1, values.view(), indices.view()), AxisError);
  EXPECT_THROW(top_k(device(), x.view(), 2, 0, indices.view(), values.view()), TypeError);
  EXPECT_TRUE(same_bits(values.read(), poison<float>(2)));
  EXPECT_TRUE(same_bits(indices.read(), poison<int64_t>(2)));
}

}  // namespace
}  // namespace monofold::test
