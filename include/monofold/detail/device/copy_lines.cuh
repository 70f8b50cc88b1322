// Copies from global to shared memory in whole vectors, whatever the alignment: a byte's new
// address is its old one modulo a vector.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/plan/tilings.hpp>

namespace monofold::detail::cuda {

MONOFOLD_DEVICE const char* align_down(const char* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): one instruction, where a subtraction takes three
  return reinterpret_cast<const char*>(reinterpret_cast<uint64_t>(address) &
                                       ~uint64_t{kVectorBytes - 1});
}

// Starts copying the vectors that hold `from`, `from + from_step` and so on, to those that hold
// `to`, `to + to_step` and so on, up to `end`. Unless they are all `inside` the array, each is
// checked. `Once` is as for load_once.
template <bool Once>
MONOFOLD_DEVICE void start_copying_vectors(char* to, int to_step, const char* end,
                                           const Operand& array, const char* from,
                                           int64_t from_step, bool inside) {
  constexpr int kUnroll = 4;
  const auto target = [&] { return reinterpret_cast<Vector*>(to - misalignment(from)); };
  const auto copy_one = [&] {
    const auto* source = reinterpret_cast<const Vector*>(align_down(from));
    Once ? start_copy_once(target(), source) : start_copy(target(), source);
    to += to_step;
    from += from_step;
  };
  if (inside) [[likely]] {
    MONOFOLD_NO_UNROLL
    while (end - to > (kUnroll - 1) * to_step) {
      MONOFOLD_UNROLL
      for (int i = 0; i < kUnroll; ++i) copy_one();
    }
    MONOFOLD_NO_UNROLL
    while (to < end) copy_one();
    return;
  }
  MONOFOLD_NO_UNROLL
  for (; to < end; to += to_step, from += from_step) {
    const char* vector = align_down(from);
    if (vector >= array.lowest && vector + kVectorBytes <= array.end) {
      start_copy(target(), reinterpret_cast<const Vector*>(vector));
    } else if (vector < array.end) {
      *target() = load_clipped(array, vector);
    }
  }
}

// The block starts copying `bytes` from `start` on, to misalignment(start) bytes into `stage`.
template <bool Once = false>
MONOFOLD_DEVICE void start_copying_span(char* stage, const Operand& array, const char* start,
                                        int bytes) {
  const int end = (bytes + misalignment(start) + kVectorBytes - 1) & -kVectorBytes;
  const char* first = align_down(start);
  const int mine = thread_index() * kVectorBytes;
  const int step = block_size() * kVectorBytes;
  start_copying_vectors<Once>(stage + mine, step, stage + end, array, first + mine, step,
                              first >= array.lowest && first + end <= array.end);
}

// The same for `count` lines.
template <bool Once = false>
MONOFOLD_DEVICE void start_copying_lines(char* stage, const Operand& array, const char* start,
                                         const Lines& lines, int count) {
  const int first_line = thread_index() / lines.threads;
  if (first_line >= lines.at_once) return;
  const char* end = start + (count - 1) * lines.stride + lines.vectors * kVectorBytes;
  const bool inside = align_down(start) >= array.lowest && end <= array.end;
  MONOFOLD_NO_UNROLL
  for (int i = thread_index() % lines.threads; i < lines.vectors; i += lines.threads.value()) {
    char* line = stage + misalignment(start) + i * kVectorBytes;
    start_copying_vectors<Once>(line + first_line * lines.pitch, lines.at_once * lines.pitch,
                                line + count * lines.pitch, array,
                                start + first_line * lines.stride + i * kVectorBytes,
                                lines.at_once * lines.stride, inside);
  }
}

}  // namespace monofold::detail::cuda
