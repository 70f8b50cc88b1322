// The norms, cross_entropy and sample from C++.
#include <cmath>

#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(ModelRows);

TEST_P(ModelRows, NormsTakeWeightsAndWorkInPlace) {
  auto x = put<float>({0x1p100F, -0x1p100F, 4097, 4099});
  const auto weight = put<int>({2, 3});
  auto out = output<float>(2);
  rms_norm(device(), x.view({2}), out.view(), {.weight = weight.view()});
  EXPECT_TRUE(same_bits(out.read(), {2, -3}));
  layer_norm(device(), x.view({2, 2}), x.view({2, 2}), {.bias = weight.view(), .eps = 0});
  EXPECT_TRUE(same_bits(x.read(), {3, 2, 1, 4}));
  EXPECT_THROW(rms_norm(device(), x.view(), x.view(), {.weight = weight.view()}), ValueError);
}

TEST_P(ModelRows, ASampledTokenHasItsLoss) {
  const auto logits = put<float>({0, 5, 5, 1, -1, 9});
  auto index = output<int>(2);
  auto logs = output<float>(2);
  auto losses = output<float>(2);
  sample(device(), logits.view({2, 3}), 0.75, index.view(), logs.view(), {.top_k = 2});
  cross_entropy(device(), logits.view({2, 3}), index.view(), losses.view());
  EXPECT_TRUE(same_bits(index.read(), {2, 2}));
  EXPECT_TRUE(same_bits(losses.read(), {-logs.read()[0], -logs.read()[1]}));
  EXPECT_FLOAT_EQ(losses.read()[0], std::log(2 + std::exp(-5.0F)));
}

}  // namespace
}  // namespace monofold::test
