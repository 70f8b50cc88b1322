// A row program's loads and stores, for any type and alignment.
#pragma once

#include <monofold/detail/device/row_source.cuh>
#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

// N consecutive elements of an input, as memory has them.
template <class Read, int N>
struct RowPacket {
  using T = typename Read::Stored;
  uint32_t words[ceil_div<int>(N * sizeof(T), 4)];

  // The compiler would otherwise keep widened elements from one pass to the next, and spill them.
  MONOFOLD_DEVICE RowPacket anew() const {
    RowPacket copy = *this;
    if constexpr (sizeof(T) < 4) {
      MONOFOLD_UNROLL
      for (uint32_t& word : copy.words) word = in_register(static_cast<int>(word));
    }
    return copy;
  }

  MONOFOLD_DEVICE auto operator[](int i) const {
    if constexpr (kSame<T, bfloat16> && kSame<typename Read::Cast, T>) {
      return bit_cast<float>(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xffff0000U);
    } else {
      return convert<typename Read::Cast>(unpack<T>(words, i));
    }
  }
};

// The loads of one, which is waited for only in packet(). If it `IsWhole`, an aligned packet is
// whole or empty.
template <class Read, int N, bool IsReadAgain, bool IsWhole>
class PacketLoad {
  using T = typename Read::Stored;
  static constexpr bool kIsAligned = Read::kAccess == Access::aligned;
  static constexpr bool kIsShifted = Read::kAccess == Access::shifted;
  using Raw = typename Packet<T, min<int>(N, kVectorBytes / sizeof(T))>::Raw;
  static constexpr int kRaws = N * sizeof(T) / sizeof(Raw);

 public:
  MONOFOLD_DEVICE void start(const Layout& layout, const Operand& array, const char* from,
                             int count) {
    if constexpr (kIsAligned) {
      MONOFOLD_UNROLL
      for (int i = 0; i < kRaws; ++i) {
        const Raw* raw = reinterpret_cast<const Raw*>(from) + i;
        run_[i] = {};
        if (count > (IsWhole ? 0 : N - 1))
          run_[i] = IsReadAgain ? load_cached(raw) : load_once(raw);
      }
      if (!IsWhole && count > 0 && count < N) [[unlikely]] {
        Array<Bits<T>, N> part{};
        MONOFOLD_UNROLL
        for (int i = 0; i < N - 1; ++i) {
          if (i < count) part[i] = load_cached(reinterpret_cast<const Bits<T>*>(from) + i);
        }
        run_ = bit_cast<decltype(run_)>(part);
      }
    } else {
      run_.fetch(layout, array, from, 0, count);
    }
  }

  MONOFOLD_DEVICE void start_inside(const char* from, int shift, int count) {
    run_.fetch_inside(from, shift, count > 0);
  }

  MONOFOLD_DEVICE RowPacket<Read, N> packet() {
    RowPacket<Read, N> packet{};
    if constexpr (kIsAligned && sizeof(run_) == sizeof(packet)) {
      packet = bit_cast<RowPacket<Read, N>>(run_);
    } else if constexpr (kIsAligned) {
      packet.words[0] = run_[0];
    } else if constexpr (kIsShifted) {
      run_.realign();
      MONOFOLD_UNROLL
      for (int i = 0; i < kRaws * 4; ++i) packet.words[i] = run_.word(i);
    } else {
      MONOFOLD_UNROLL
      for (int i = 0; i < N; ++i) pack(packet.words, i, run_[i]);
    }
    return packet;
  }

 private:
  If<kIsAligned, Array<Raw, kRaws>,
     If<kIsShifted, ContiguousRun<T, N, true>, ScatteredRun<T, N, false>>>
      run_;
};

template <class Out, int N>
struct alignas(min<int>(N * sizeof(Out), kVectorBytes)) ResultPacket {
  Bits<Out> items[N];

  template <class T>
  MONOFOLD_DEVICE static ResultPacket of(const Array<T, N>& results) {
    if constexpr (kIsHalf<Out> && kSame<T, float> && N > 1) {
      Array<uint32_t, N / 2> pairs;
      MONOFOLD_UNROLL
      for (int i = 0; i < N / 2; ++i)
        pairs[i] = narrow_results<Out>(results[2 * i], results[2 * i + 1]);
      return bit_cast<ResultPacket>(pairs);
    } else {
      ResultPacket packet;
      MONOFOLD_UNROLL
      for (int i = 0; i < N; ++i)
        packet.items[i] = bit_cast<Bits<Out>>(convert_result<Out>(results[i]));
      return packet;
    }
  }

  // To an address that is aligned as this is.
  MONOFOLD_DEVICE void store(char* to) const {
    using Raw = typename Packet<Out, min<int>(N, kVectorBytes / sizeof(Out))>::Raw;
    constexpr int kCount = sizeof(items) / sizeof(Raw);
    const auto raw = bit_cast<Array<Raw, kCount>>(*this);
    MONOFOLD_UNROLL
    for (int i = 0; i < kCount; ++i) reinterpret_cast<Raw*>(to)[i] = raw[i];
  }
};

// `Lanes` lanes copy up to `Most` elements from shared memory, where a vector more may be read, to
// an address of any alignment.
template <class Out, int Lanes, int Most>
MONOFOLD_DEVICE void store_shifted(char* to, const char* stage, int count, int lane) {
  constexpr int kSize = sizeof(Out);
  constexpr int kWidth = kVectorBytes / kSize;
  const int head = min(-(misalignment(to) / kSize) & (kWidth - 1), count);
  const int tail = count - ((count - head) & (kWidth - 1));
  MONOFOLD_UNROLL
  for (int first = 0; first < Most; first += Lanes * kWidth) {
    const int at = head + first + lane * kWidth;
    ContiguousRun<Bits<Out>, kWidth, true> run;
    run.fetch_from_shared(stage + at * kSize, head * kSize);
    run.realign();
    const Vector vector = {{run.word(0), run.word(1), run.word(2), run.word(3)}};
    if (at < tail) *reinterpret_cast<Vector*>(to + at * kSize) = vector;
  }
  MONOFOLD_NO_UNROLL
  for (int i = lane; i < head + count - tail; i += Lanes) {
    const int at = i < head ? i : tail + i - head;
    reinterpret_cast<Bits<Out>*>(to)[at] = reinterpret_cast<const Bits<Out>*>(stage)[at];
  }
}

}  // namespace monofold::detail::cuda
