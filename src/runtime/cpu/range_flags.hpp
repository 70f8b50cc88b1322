// The processor's record of overflows and underflows, which costs a loop nothing.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace monofold::detail::cpu {

// <cfenv> would handle the x87's flags too, which takes ten times as long.
struct RangeFlags {
#ifdef __x86_64__
  static constexpr std::uint64_t kMask = 0x18;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t status) { _mm_setcsr(static_cast<unsigned>(status)); }
#else
  static constexpr std::uint64_t kMask = 0xc;
  static std::uint64_t read() {
    std::uint64_t status = 0;
    asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
    return status;
  }
  static void write(std::uint64_t status) {
    asm volatile("msr fpsr, %0" : : "r"(status) : "memory");
  }
#endif

  // The work must be out of the compiler's sight, or it could be moved.
  template <class Work>
  static bool are_raised_by(const Work& work) {
    const std::uint64_t before = read();
    if ((before & kMask) != 0) write(before & ~kMask);
    work();
    const bool raised = (read() & kMask) != 0;
    if (raised || (before & kMask) != 0) write(before);
    return raised;
  }
};

// Does the work, and tells whether it surely had no overflow or underflow.
template <class Work>
bool stays_in_range(const Work& work) {
  // Valgrind keeps no such record.
  static const bool kIsRecorded = RangeFlags::are_raised_by([] {
    volatile float tiny = 1e-30F;
    tiny = tiny * tiny;
  });
  return !RangeFlags::are_raised_by(work) && kIsRecorded;
}

}  // namespace monofold::detail::cpu
