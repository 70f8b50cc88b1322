#include "runtime/cpu/tuning.hpp"

#include <monofold/detail/plan/tuning.hpp>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "runtime/cpu/prefetch.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {
namespace {

Habits find_habits() noexcept {
  Habits habits;
#ifdef __x86_64__
  __builtin_cpu_init();
  // AMD's cores store through the caches faster than whole lines can be gathered to pass them.
  if (__builtin_cpu_is("amd")) habits.uncached_bytes = INT64_MAX;
  // SERIALIZE marks the first of Intel's cores whose gathers no microcode update has slowed.
  constexpr unsigned kSerialize = 1U << 14;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  habits.gathers = __builtin_cpu_is("intel") &&
                   __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kSerialize) != 0;
  constexpr unsigned kZen5 = 0x1a;
  habits.folds_straight_ahead = __builtin_cpu_is("amd") &&
                                __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 &&
                                (eax >> 8 & 0xf) + (eax >> 20 & 0xff) >= kZen5;
#endif
  return habits;
}

// No static of a function, whose guard another thread might hold during a fork.
const Habits kHabits = find_habits();

monofold_simd::Detours find_detours(int block_bytes, bool straight) noexcept {
  constexpr int kStraightBytes = 2 * kPageBytes;
  const int pages = block_bytes / kPageBytes;
  monofold_simd::Detours detours;
  for (int i = 0; int16_t& detour : detours.bytes) {
    const int line = i++ % (block_bytes / kCacheLine);
    const int in_turns = line % pages * kPageBytes + (line / pages - line) * kCacheLine;
    detour = static_cast<int16_t>(straight ? kStraightBytes - block_bytes : in_turns);
  }
  return detours;
}

}  // namespace

Habits processor_habits() {
  const Tuning& tuned = tuning();
  Habits habits = kHabits;
  if (tuned.cpu_uncached_bytes >= 0) habits.uncached_bytes = tuned.cpu_uncached_bytes;
  if (tuned.cpu_gathers >= 0) habits.gathers = tuned.cpu_gathers != 0;
  return habits;
}

}  // namespace monofold::detail::cpu

namespace monofold_simd {

using monofold::detail::cpu::find_detours;
using monofold::detail::cpu::kHabits;

const Detours kDetours = find_detours(kAheadBytes, false);
const Detours kFoldDetours = find_detours(kFoldAheadBytes, kHabits.folds_straight_ahead);

}  // namespace monofold_simd
