// How the blocks of a scan hand totals on. Each word bears the launch's tag, so a state of any size
// needs no fence, and the memory needs no clearing.
//
// Waiting is safe because a GPU starts blocks in the order of their indices, and runs those that it
// has started to the end. CUB's scan relies on the same.
#pragma once

#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

// A tag that differs from that of every earlier launch with this scratch memory. One thread of each
// block reads it, before the block publishes anything.
MONOFOLD_DEVICE uint32_t read_launch_tag(const uint64_t* counter) {
  return static_cast<uint32_t>(load_relaxed(counter) >> 32) + 1;
}

// One thread of the last block of each of `chains` calls this once it has its siblings, by when all
// blocks before it have read the tag. The last to do so starts the next launch.
MONOFOLD_DEVICE void retire_launch_tag(uint64_t* counter, uint32_t tag, int chains) {
  if (chains == 1 || static_cast<int>(fetch_add(counter, uint64_t{1})) == chains - 1) {
    store_relaxed(counter, uint64_t{tag} << 32);
  }
}

template <class State>
struct Slots {
  static constexpr int kWords = Words<State>::kCount;

  uint64_t* words;
  int64_t stride;  // from word to word
  uint32_t tag;
  uint32_t back_off_nanoseconds;

  // Without it, the first access to a slot misses L2 and delays every block that waits for it.
  MONOFOLD_DEVICE void prefetch(int64_t slot) const {
    MONOFOLD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      cuda::prefetch(reinterpret_cast<const char*>(words + (slot * kWords + i) * stride));
    }
  }

  MONOFOLD_DEVICE void publish(int64_t slot, const State& total) const {
    const auto packed = Words<State>::of(total);
    MONOFOLD_UNROLL
    for (int i = 0; i < kWords; ++i) {
      store_relaxed(words + (slot * kWords + i) * stride, uint64_t{tag} << 32 | packed.words[i]);
    }
  }

  // Reads `count` neighbouring slots at once, or `Most` if that is fewer. Tells whether all are
  // there.
  template <int Most>
  MONOFOLD_DEVICE bool poll(int64_t first, int count, Array<State, Most>& states) const {
    const uint64_t* start = words + first * kWords * stride;
    bool ready = true;
    MONOFOLD_UNROLL
    for (int slot = 0; slot < Most; ++slot) {
      Words<State> packed;
      MONOFOLD_UNROLL
      for (int i = 0; i < kWords; ++i) {
        uint64_t word = uint64_t{tag} << 32;
        if (slot < count) word = load_relaxed(start + (slot * kWords + i) * stride);
        ready &= word >> 32 == tag;
        packed.words[i] = static_cast<uint32_t>(word);
      }
      states[slot] = packed.value();
    }
    return ready;
  }

  template <int Most>
  MONOFOLD_DEVICE Array<State, Most> await(int64_t first, int count) const {
    while (true) {
      Array<State, Most> states;
      if (poll(first, count, states)) return states;
      back_off(back_off_nanoseconds);
    }
  }
};

}  // namespace monofold::detail::cuda
