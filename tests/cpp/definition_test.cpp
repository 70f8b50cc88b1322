// The definitions that the other tests rely on.
#include "support/definition.hpp"

#include <string>

#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

std::string bracket(const std::string& earlier, const std::string& later) {
  return "(" + earlier + later + ")";
}

TEST(Definition, FoldsNeighboursInPairs) {
  EXPECT_EQ(tree_fold<std::string>({"a", "b", "c", "d", "e", "f", "g"}, bracket),
            "(((ab)(cd))((ef)g))");
}

TEST(Definition, ScansToTheFoldOfEachPrefix) {
  std::vector<std::string> letters;
  for (char letter = 'a'; letter <= 'z'; ++letter) letters.emplace_back(1, letter);
  const auto scanned = tree_scan(letters, bracket);
  for (std::size_t i = 0; i < letters.size(); ++i) {
    EXPECT_EQ(scanned[i], tree_fold(slice(letters, 0, i + 1), bracket));
  }
}

TEST(Definition, RoundsToHalvesWithTiesToEven) {
  EXPECT_TRUE(same_bits(
      rounded<float16, float>({1, -2, 2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25, -0.0, NAN}),
      {{0x3c00}, {0xc000}, {0x6800}, {0x6802}, {0x7bff}, {0x7c00}, {1}, {0}, {0x8000}, {0x7e00}}));
  EXPECT_TRUE(same_bits(rounded<bfloat16, float>({1, 257, 259, -INFINITY}),
                        {{0x3f80}, {0x4380}, {0x4382}, {0xff80}}));
}

TEST(Definition, WidensEveryHalfExactly) {
  for (std::uint16_t bits = 0; bits <= 0x7c00; ++bits) {
    ASSERT_EQ(rounded<float16>(widened(float16{bits})).bits, bits);
    ASSERT_EQ(rounded<bfloat16>(widened(bfloat16{bits})).bits, bits);
  }
}

MONOFOLD_DEVICE_SUITE(Order);

TEST_P(Order, IsTheTreeAndNotALoop) {
  const auto values = random_values<float>(1000, 0, 1);
  float in_a_loop = 0;
  for (const float value : values) in_a_loop += value;
  ASSERT_NE(tree_fold(values), in_a_loop);
  EXPECT_EQ(sum(device(), put(values).view()), tree_fold(values));
}

}  // namespace
}  // namespace monofold::test
