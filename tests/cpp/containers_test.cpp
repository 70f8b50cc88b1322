// Containers, mdspans and wrapped pointers in the place of views.
#include <monofold/operator.hpp>

#include <array>
#include <span>

#include "support/device_test.hpp"

namespace monofold::test {
namespace {

// As Thrust's device_ptr is.
struct Wrapped {
  int* address;
  int* get() const { return address; }
};

// Two rows of three, stored by columns.
struct LikeAnMdspan {
  Wrapped first;
  static constexpr std::size_t rank() { return 2; }
  Wrapped data_handle() const { return first; }
  static int extent(std::size_t axis) { return axis == 0 ? 2 : 3; }
  static int stride(std::size_t axis) { return axis == 0 ? 1 : 2; }
};

static_assert(!std::is_convertible_v<const std::vector<int>&, OutputView>);
static_assert(!std::is_convertible_v<std::span<const int>, OutputView>);

TEST(Containers, StandInForViews) {
  std::vector<int> x{1, 2, 3, 4, 5, 6};
  EXPECT_EQ(sum(Cpu{}, x), 21);
  EXPECT_EQ(argmax(Cpu{}, std::span(x).first(3)), 2);
  EXPECT_EQ(max(Cpu{}, view(Wrapped{x.data()}, {4})), 4);

  EXPECT_EQ(reduce(Cpu{}, monoid([](int a, int b) { return a ^ b; }, 0), x), 7);

  std::array<int, 2> sums{};
  sum(Cpu{}, view(x, {2, 3}), 1, sums);
  EXPECT_EQ(sums, (std::array{6, 15}));
  sum(Cpu{}, LikeAnMdspan{{x.data()}}, 1, sums);
  EXPECT_EQ(sums, (std::array{9, 12}));

  cumsum(Cpu{}, x, x);
  EXPECT_EQ(x.back(), 21);
  EXPECT_THROW(view(x, {2, 4}), ValueError);
}

}  // namespace
}  // namespace monofold::test
