// Sets IEEE arithmetic on this thread for a scope: round to nearest, subnormals kept, no traps. A
// program may have changed any of these, as every one linked with -ffast-math has.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace monofold::detail::cpu {

class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(read()) {
    if (differs()) write(kStandard);
  }
  ~StandardFloatMode() {
    if (differs()) write(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kStandard = 0x1f80;
  static constexpr std::uint64_t kStatusFlags = 0x3f;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kStandard = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" ::"r"(mode)); }
#else
#error "monofold supports x86-64 and AArch64"
#endif

  bool differs() const { return (saved_ & ~kStatusFlags) != kStandard; }

  std::uint64_t saved_;
};

}  // namespace monofold::detail::cpu
