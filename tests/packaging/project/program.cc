// Calls built-in operators, and one of its own.
#include <monofold/monofold.hpp>

#include <cstdint>
#include <iostream>

namespace mf = monofold;

int main() {
  const float scores[] = {0.5F, 2.0F, 1.25F};
  const auto x = mf::view(scores, {1, 3});
  std::int64_t index = 0;
  float margin = 0;
  float sum = 0;
  mf::argmax_margin(mf::Cpu{}, x, /*axis=*/1, mf::view(&index, {1}), mf::view(&margin, {1}));
  mf::sum(mf::Cpu{}, x, /*axis=*/1, mf::view(&sum, {1}));

  unsigned flags[] = {1, 4, 2};
  const auto either = mf::monoid([](unsigned a, unsigned b) { return a | b; }, 0U);
  mf::scan(mf::Cpu{}, either, mf::view(flags, {3}), /*axis=*/0, mf::view(flags, {3}));

  std::cout << "best " << index << ", by " << margin << "; sum " << sum << "; flags " << flags[2]
            << '\n';
}
