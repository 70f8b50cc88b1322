// Loads elements of a sequence that are not neighbours in memory.
#pragma once

#include <monofold/detail/device/packet.cuh>

namespace monofold::detail::cuda {

// N elements that lie a stride apart, or along several axes; or as many packets of `Width`, each
// with an element of `Width` neighbouring sequences.
template <class T, int N, bool Nested, int Width = 1>
class ScatteredRun {
 public:
  MONOFOLD_DEVICE void fetch(const Layout& layout, const Operand& array, const char* sequence,
                             int64_t first, int count) {
    Array<const char*, N> addresses;
    if constexpr (Nested) {
      addresses = nested_addresses(layout.folded, array.folded_strides, sequence, first, count);
    } else {
      MONOFOLD_UNROLL
      for (int i = 0; i < N; ++i) addresses[i] = sequence + (first + i) * array.folded_strides[0];
    }
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      packets_[i] = {};
      if (i < count) packets_[i] = Packet<T, Width>::from_global(addresses[i]);
    }
  }

  MONOFOLD_DEVICE void realign() {}

  MONOFOLD_DEVICE const Packet<T, Width>& packet(int i) const { return packets_[i]; }
  MONOFOLD_DEVICE T operator[](int i) const { return packets_[i][0]; }

 private:
  // An address takes divisions to find, so the others are stepped to from the first, unless the run
  // leaves the plane of the two fastest axes.
  MONOFOLD_DEVICE static Array<const char*, N> nested_addresses(const Extents& axes,
                                                                const int64_t (&strides)[kMaxAxes],
                                                                const char* sequence, int64_t first,
                                                                int count) {
    Array<const char*, N> addresses{};
    const int64_t plane = axes.extents[0] * axes.extents[1];
    if (axes.rank > 2 && first % plane + count > plane) [[unlikely]] {
      MONOFOLD_NO_UNROLL
      for (int k = 0; k < N; ++k) {
        // Shifting, where indexing would take the array out of registers.
        MONOFOLD_UNROLL
        for (int i = 0; i + 1 < N; ++i) addresses[i] = addresses[i + 1];
        addresses[N - 1] = sequence + axes.offset(first + k, strides);
      }
      return addresses;
    }
    const int64_t line = first / axes.extents[0];
    const int64_t place = first - line * axes.extents[0];
    addresses[0] = sequence + (axes.rank > 2 ? axes.offset(first, strides)
                                             : place * strides[0] + line * strides[1]);
    const int64_t to_next_line = strides[1] - (axes.extents[0] - 1) * strides[0];
    const auto line_length = static_cast<int>(min<int64_t>(axes.extents[0], N));
    auto line_end = static_cast<int>(min<int64_t>(axes.extents[0] - place, N));
    MONOFOLD_UNROLL
    for (int i = 1; i < N; ++i) {
      addresses[i] = addresses[i - 1] + (i == line_end ? to_next_line : strides[0]);
      if (i == line_end) line_end += line_length;
    }
    return addresses;
  }

  Packet<T, Width> packets_[N];
};

}  // namespace monofold::detail::cuda
