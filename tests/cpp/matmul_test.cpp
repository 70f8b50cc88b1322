// matmul from C++.
#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Matmul);

TEST_P(Matmul, BroadcastsAVectorAndRefusesOtherShapes) {
  const auto a = put<float>({1, 2, 3, 4, 5, 6, 7, 8});
  const auto b = put<float>({10, 1});
  auto out = output<float>(4);
  EXPECT_THROW(matmul(device(), a.view({2, 4}), b.view(), out.view({2})), ValueError);
  EXPECT_THROW(matmul(device(), a.view({2, 2, 2}), b.view(), out.view()), ValueError);
  EXPECT_TRUE(same_bits(out.read(), poison<float>(4)));
  matmul(device(), a.view({2, 2, 2}), b.view(), out.view({2, 2}));
  EXPECT_TRUE(same_bits(out.read(), {12, 34, 56, 78}));
}

}  // namespace
}  // namespace monofold::test
