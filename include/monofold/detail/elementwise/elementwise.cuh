// Applies a function to each element. Unless Width is 1, every array's packets are aligned and lie
// within a row, or else the array is an input that is broadcast along the rows. The inputs whose
// bits are set in `Constants` are one number, which is in the parameters.
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/elementwise/functions.hpp>
#include <monofold/detail/elementwise/tiling.hpp>

namespace monofold::detail::cuda {

template <int Function, class In, class Out, int Width, int Constants>
struct Elementwise {
  static constexpr int kInputs = kArityOf<Function>;
  using Arguments = Arrays<kInputs + 1>;
  static constexpr int kMaxThreads = kElementwiseThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& arrays) {
    constexpr int kPackets = packets_per_thread(Width);
    const int64_t count = arrays.layout.kept.count;
    const int64_t in_packets = count & -Width;
    const int64_t packet = int64_t{block_index()} * kMaxThreads * kPackets + thread_index();
    map<Width, kPackets>(arrays, packet * Width, in_packets);
    if (Width > 1 && block_index() == 0) map<1, 1>(arrays, in_packets + thread_index(), count);
  }

 private:
  using Addresses = Array<char*, kInputs + 1>;
  using T = If<kIsHalf<In> && Function != kCast, float, In>;

  MONOFOLD_DEVICE static constexpr bool is_constant(int input) {
    return (Constants >> input & 1) != 0;
  }

  template <class Element, int N>
  struct alignas(N * sizeof(Element)) Aligned {
    Bits<Element> items[N];
  };

  // Takes packets of N elements, a block's width apart, from element `first` and before `end`.
  template <int N, int Packets>
  MONOFOLD_DEVICE static void map(const Arguments& arrays, int64_t first, int64_t end) {
    Aligned<In, N> inputs[Packets][kInputs];
    char* targets[Packets];
    T number{};
    if constexpr (Constants != 0) number = arrays.parameters.template as<T>();
    MONOFOLD_UNROLL
    for (int p = 0; p < Packets; ++p) {
      if (first + p * kMaxThreads * N >= end) continue;
      const Addresses at = locate(arrays, first + p * kMaxThreads * N);
      targets[p] = at[kInputs];
      MONOFOLD_UNROLL
      for (int i = 0; i < kInputs; ++i) {
        if (!is_constant(i)) inputs[p][i] = load<N>(arrays.operands[i], at[i]);
      }
    }
    MONOFOLD_UNROLL
    for (int p = 0; p < Packets; ++p) {
      if (first + p * kMaxThreads * N >= end) continue;
      Aligned<Out, N> results;
      MONOFOLD_UNROLL
      for (int k = 0; k < N; ++k) {
        Array<T, kInputs> x;
        MONOFOLD_UNROLL
        for (int i = 0; i < kInputs; ++i) {
          x[i] = is_constant(i) ? number : convert<T>(from_bits<In>(inputs[p][i].items[k]));
        }
        results.items[k] = bit_cast<Bits<Out>>(apply(x));
      }
      *reinterpret_cast<Aligned<Out, N>*>(targets[p]) = results;
    }
  }

  // As Extents::offset, with the divisions shared among the arrays.
  MONOFOLD_DEVICE static Addresses locate(const Arguments& arrays, int64_t index) {
    const Extents& axes = arrays.layout.kept;
    Addresses at;
    MONOFOLD_UNROLL
    for (int i = 0; i <= kInputs; ++i) at[i] = arrays.operands[i].data;
    const auto advance = [&](int axis, int64_t steps) {
      MONOFOLD_UNROLL
      for (int i = 0; i <= kInputs; ++i) at[i] += steps * arrays.operands[i].kept_strides[axis];
    };
    MONOFOLD_NO_UNROLL
    for (int axis = 0; axis + 1 < axes.rank; ++axis) {
      const int64_t outer = index / axes.extents[axis];
      advance(axis, index - outer * axes.extents[axis]);
      index = outer;
    }
    advance(axes.rank - 1, index);
    return at;
  }

  template <int N>
  MONOFOLD_DEVICE static Aligned<In, N> load(const Operand& array, const char* address) {
    if constexpr (N > 1) {
      if (array.kept_strides[0] == 0) {
        Aligned<In, N> packet;
        MONOFOLD_UNROLL
        for (int k = 0; k < N; ++k) packet.items[k] = *reinterpret_cast<const Bits<In>*>(address);
        return packet;
      }
    }
    return *reinterpret_cast<const Aligned<In, N>*>(address);
  }

  MONOFOLD_DEVICE static Out apply(const Array<T, kInputs>& x) {
    if constexpr (Function == kCast) {
      return cast_element<Out>(x[0]);
    } else {
      return convert<Out>(apply_function<Function>(x));
    }
  }
};

}  // namespace monofold::detail::cuda
