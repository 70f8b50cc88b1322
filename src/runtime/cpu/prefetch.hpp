// Asking for memory before it is needed.
#pragma once

#include <cstdint>

namespace monofold::detail::cpu {

inline constexpr int kCacheLine = 64;
inline constexpr int kPageBytes = 4096;

enum class Cache { second = 2, first = 3 };

// The line at so many bytes from the address need not exist.
template <Cache Into = Cache::first>
void prefetch_line(const void* address, std::int64_t distance) {
  asm volatile("");  // or GCC drops calls of a function that only prefetches, as having no effect
  const std::int64_t line = reinterpret_cast<std::int64_t>(address) + distance;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
  __builtin_prefetch(reinterpret_cast<const void*>(line), 0, static_cast<int>(Into));
}

inline void prefetch_lines(const void* address, std::int64_t distance, std::int64_t bytes) {
  for (std::int64_t i = 0; i < bytes; i += kCacheLine) prefetch_line(address, distance + i);
}

// A whole tile ahead would not fit the first-level cache.
inline void prefetch_next_tile(const void* address, std::int64_t distance, std::int64_t bytes) {
  for (std::int64_t i = 0; i < bytes; i += kCacheLine) {
    prefetch_line<Cache::second>(address, distance + i);
  }
}

// For results that are written in bursts, too far apart for the processor to see a stream in them.
inline void prefetch_later_results(const void* first, std::int64_t stride, int count) {
  if (stride <= 16) prefetch_lines(first, kPageBytes, count * stride);
}

}  // namespace monofold::detail::cpu
