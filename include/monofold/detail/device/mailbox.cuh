// Hands states from block to block with no fence: each word bears a mark that it has been sent.
// Mailboxes are zero before and after a launch. Only a later block may wait for an earlier one,
// which is safe because a GPU starts blocks in the order of their indices.
#pragma once

#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

// A row of mailboxes, which is also a source for fold_with_lanes. Each is read once.
template <class Op>
struct Mailboxes {
  using State = typename Op::State;
  using Fetched = Words<State>;
  static constexpr int kRun = 1;
  static constexpr int kWords = Fetched::kCount;

  uint64_t* words;

  MONOFOLD_DEVICE Mailboxes from(int64_t first) const { return {words + first * kWords}; }

  MONOFOLD_DEVICE void send(int64_t box, const State& state) const {
    const Fetched packed = Fetched::of(state);
    MONOFOLD_UNROLL
    for (int i = 0; i < kWords; ++i)
      store_relaxed(words + box * kWords + i, kSent | packed.words[i]);
  }

  MONOFOLD_DEVICE Fetched fetch(int64_t box, int count) const {
    Fetched packed{};
    if (count == 0) return packed;
    while (true) {
      uint64_t marks = kSent;
      MONOFOLD_UNROLL
      for (int i = 0; i < kWords; ++i) {
        const uint64_t word = load_relaxed(words + box * kWords + i);
        marks &= word;
        packed.words[i] = static_cast<uint32_t>(word);
      }
      if (marks != 0) break;
      back_off(0);
    }
    MONOFOLD_UNROLL
    for (int i = 0; i < kWords; ++i) store_relaxed(words + box * kWords + i, 0);
    return packed;
  }

  MONOFOLD_DEVICE State fold(const Fetched& packed, int64_t /*box*/, int /*count*/) const {
    return packed.value();
  }

 private:
  static constexpr uint64_t kSent = uint64_t{1} << 32;
};

}  // namespace monofold::detail::cuda
