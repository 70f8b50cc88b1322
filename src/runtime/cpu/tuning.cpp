#include "runtime/cpu/tuning.hpp"

#include <monofold/detail/plan/tuning.hpp>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "runtime/cpu/prefetch.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {
namespace {

CpuTuning detect_tuning() noexcept {
  CpuTuning cpu;
#ifdef __x86_64__
  __builtin_cpu_init();
  // On AMD's cores, ordinary stores beat buffering whole lines for non-temporal ones.
  if (__builtin_cpu_is("amd")) cpu.uncached_bytes = INT64_MAX;
  // SERIALIZE marks the first of Intel's cores whose gathers no microcode update has slowed.
  constexpr unsigned kSerialize = 1U << 14;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  cpu.gathers = __builtin_cpu_is("intel") && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
                (edx & kSerialize) != 0;
  constexpr unsigned kZen5 = 0x1a;
  cpu.folds_straight_ahead = __builtin_cpu_is("amd") &&
                             __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 &&
                             (eax >> 8 & 0xf) + (eax >> 20 & 0xff) >= kZen5;
#endif
  return cpu;
}

// Not a function-local static, whose guard another thread might hold during a fork.
const CpuTuning kDetected = detect_tuning();

monofold_simd::PrefetchOffsets prefetch_offsets(int block_bytes, bool straight) noexcept {
  constexpr int kStraightBytes = 2 * kPageBytes;
  const int pages = block_bytes / kPageBytes;
  monofold_simd::PrefetchOffsets offsets;
  for (int i = 0; int16_t& offset : offsets.bytes) {
    const int line = i++ % (block_bytes / kCacheLine);
    const int in_turns = line % pages * kPageBytes + (line / pages - line) * kCacheLine;
    offset = static_cast<int16_t>(straight ? kStraightBytes - block_bytes : in_turns);
  }
  return offsets;
}

}  // namespace

CpuTuning cpu_tuning() {
  const Tuning& tuned = tuning();
  CpuTuning cpu = kDetected;
  if (tuned.cpu_uncached_bytes >= 0) cpu.uncached_bytes = tuned.cpu_uncached_bytes;
  if (tuned.cpu_gathers >= 0) cpu.gathers = tuned.cpu_gathers != 0;
  return cpu;
}

}  // namespace monofold::detail::cpu

namespace monofold_simd {

using monofold::detail::cpu::kDetected;
using monofold::detail::cpu::prefetch_offsets;

const PrefetchOffsets kPrefetchOffsets = prefetch_offsets(kAheadBytes, false);
const PrefetchOffsets kFoldPrefetchOffsets =
    prefetch_offsets(kFoldAheadBytes, kDetected.folds_straight_ahead);

}  // namespace monofold_simd
