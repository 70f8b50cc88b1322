// Waiting for another thread that is about to be done.
#pragma once

#include <chrono>
#include <thread>

namespace monofold::detail::cpu {

// Returns whether the condition came true within a few times what it takes to wake a thread. It
// keeps yielding, since the thread that it waits for may need this CPU.
template <class Condition>
bool wait_briefly(const Condition& holds) {
  constexpr std::chrono::microseconds kPatience(100);
  constexpr int kPausesPerYield = 32;
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  do {
    for (int i = 0; i < kPausesPerYield; ++i) {
      if (holds()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return holds();
}

template <class Condition>
void wait_until(const Condition& holds) {
  while (!wait_briefly(holds)) std::this_thread::sleep_for(std::chrono::microseconds(1));
}

}  // namespace monofold::detail::cpu
