#include "cpu/habits.hpp"

#include <monofold/plan/tuning.hpp>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace monofold::detail::cpu {
namespace {

Habits find_habits() noexcept {
  Habits habits;
#ifdef __x86_64__
  __builtin_cpu_init();
  // AMD's cores store through the caches faster than whole lines can be gathered to pass them.
  if (__builtin_cpu_is("amd")) habits.uncached_bytes = INT64_MAX;
  habits.has_slow_subnormals = !__builtin_cpu_is("amd");
  // SERIALIZE marks the first of Intel's cores whose gathers no microcode update has slowed.
  constexpr unsigned kSerialize = 1U << 14;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  habits.gathers = __builtin_cpu_is("intel") &&
                   __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kSerialize) != 0;
#endif
  return habits;
}

// No static of a function, whose guard another thread might hold during a fork.
const Habits kHabits = find_habits();

}  // namespace

Habits processor_habits() {
  const Tuning& tuned = tuning();
  Habits habits = kHabits;
  if (tuned.cpu_uncached_bytes >= 0) habits.uncached_bytes = tuned.cpu_uncached_bytes;
  if (tuned.cpu_gathers >= 0) habits.gathers = tuned.cpu_gathers != 0;
  if (tuned.cpu_slow_subnormals >= 0) habits.has_slow_subnormals = tuned.cpu_slow_subnormals != 0;
  return habits;
}

}  // namespace monofold::detail::cpu
