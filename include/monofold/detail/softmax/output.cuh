// Applies normalizers to elements in shared memory, and writes the results.
#pragma once

#include <monofold/detail/device/job.cuh>
#include <monofold/detail/device/packet.cuh>
#include <monofold/ops/parts/softmax.hpp>

namespace monofold::detail::cuda {

// Form is Softmax or LogSoftmax.
template <class Job, class Form>
class SoftmaxOutput {
 public:
  using In = typename Job::template Stored<0>;
  using Out = typename Job::template Stored<1>;
  using Wide = typename Job::Input;

  MONOFOLD_DEVICE static Wide widened(In x) {
    return Job::input([&](auto /*input*/) { return x; });
  }

  // The bits of a sequence's results, if its normalizer is not NaN.
  template <int N>
  MONOFOLD_DEVICE static Array<Bits<Out>, N> results(const Array<Wide, N>& elements,
                                                     Normalizer<Wide> by) {
    Array<Bits<Out>, N> bits;
    const auto result = [&](int i) { return Form::apply(by, elements[min(i, N - 1)]); };
    if constexpr (kIsHalf<Out>) {
      MONOFOLD_UNROLL
      for (int i = 0; i < N; i += 2) {
        const uint32_t pair = narrow_pair<Out>(result(i), result(i + 1));
        bits[i] = static_cast<uint16_t>(pair);
        if (i + 1 < N) bits[i + 1] = static_cast<uint16_t>(pair >> 16);
      }
    } else {
      MONOFOLD_UNROLL
      for (int i = 0; i < N; ++i) bits[i] = bit_cast<Bits<Out>>(result(i));
    }
    return bits;
  }

  // Writes one packet, from elements[i] and normalizer(i).
  template <int N, class Elements, class NormalizerOf>
  MONOFOLD_DEVICE static void store_packet(char* to, const Elements& elements,
                                           const NormalizerOf& normalizer) {
    Array<Wide, N> results;
    bool has_nan = false;
    MONOFOLD_UNROLL
    for (int i = 0; i < N; ++i) {
      const Normalizer<Wide> by = normalizer(i);
      has_nan |= is_nan(by.constant);
      results[i] = Form::apply(by, widened(elements[i]));
    }
    auto* packet = reinterpret_cast<Raw<N>*>(to);
    if (has_nan) [[unlikely]] {
      Array<Out, N> stored;
      MONOFOLD_UNROLL
      for (int i = 0; i < N; ++i) stored[i] = convert_result<Out>(results[i]);
      *packet = bit_cast<Raw<N>>(stored);
    } else {
      *packet = pack_numbers(results);
    }
  }

  // The block writes `count` neighbouring results, in the widest packets that `to` allows.
  template <class NormalizerOf>
  MONOFOLD_DEVICE static void store_span(char* to, const char* stage, int count,
                                         const NormalizerOf& normalizer) {
    constexpr int kWidth = kVectorBytes / max(kInSize, kOutSize);
    const int head = min(-(misalignment(to) / kOutSize) & (kWidth - 1), count);
    const int tail = count - ((count - head) & (kWidth - 1));
    const auto store_body = [&](const auto& load) {
      MONOFOLD_NO_UNROLL
      for (int at = head + thread_index() * kWidth; at < tail; at += block_size() * kWidth) {
        store_packet<kWidth>(to + at * kOutSize, load(stage + at * kInSize),
                             [&](int i) { return normalizer(at + i); });
      }
    };
    if (misalignment(stage + head * kInSize) % (kWidth * kInSize) == 0) {
      store_body([](const char* from) { return Packet<In, kWidth>::from_shared(from); });
    } else {
      store_body([](const char* from) { return Unaligned{from}; });
    }

    const int at = thread_index() < head ? thread_index() : tail + thread_index() - head;
    if (at < count) {
      store_packet<1>(to + at * kOutSize, Unaligned{stage + at * kInSize},
                      [&](int /*i*/) { return normalizer(at); });
    }
  }

 private:
  static constexpr int kInSize = sizeof(In);
  static constexpr int kOutSize = sizeof(Out);

  template <int N>
  using Raw = typename Packet<Out, N>::Raw;

  struct Unaligned {
    const char* first;

    MONOFOLD_DEVICE In operator[](int i) const {
      return Packet<In, 1>::from_shared(first + i * kInSize)[0];
    }
  };

  template <int N>
  MONOFOLD_DEVICE static Raw<N> pack_numbers(const Array<Wide, N>& numbers) {
    if constexpr (!kIsHalf<Out>) {
      return bit_cast<Raw<N>>(numbers);
    } else if constexpr (N == 1) {
      return static_cast<uint16_t>(narrow_pair<Out>(numbers[0], 0));
    } else {
      Array<uint32_t, N / 2> pairs;
      MONOFOLD_UNROLL
      for (int i = 0; i < N / 2; ++i)
        pairs[i] = narrow_pair<Out>(numbers[2 * i], numbers[2 * i + 1]);
      return bit_cast<Raw<N>>(pairs);
    }
  }
};

}  // namespace monofold::detail::cuda
