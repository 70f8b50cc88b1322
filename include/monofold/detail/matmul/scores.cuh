// A warp takes a row of attention's scores.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/matmul/scores.hpp>

namespace monofold::detail::cuda {

template <class T, class Mask>
struct AlignScores {
  using Arguments = Scores;
  static constexpr int kMaxThreads = kScoreThreads;
  static constexpr int kMinBlocks = 1;

  MONOFOLD_DEVICE static void run(const Arguments& all) {
    constexpr int kAtOnce = 4;
    const int64_t number = int64_t{block_index()} * (kScoreThreads / kWarpSize) + warp_index();
    if (number >= all.layout.kept.count) return;
    const ScoreRow<T, Mask> row(all, number);
    const Window window = find_window(row);
    if (lane_index() == 0) all.windows[number] = window;
    MONOFOLD_NO_UNROLL
    for (int done = 0; done < row.length; done += kAtOnce * kWarpSize) {
      T moved[kAtOnce];
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int to = done + i * kWarpSize + lane_index();
        moved[i] = to < window.length ? row.score(window.first + to) : lowest<T>();
      }
      sync_warp();  // A place is read before it is written.
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const int to = done + i * kWarpSize + lane_index();
        if (to < row.length) row.scores[to] = moved[i];
      }
    }
  }

 private:
  MONOFOLD_DEVICE static Window find_window(const ScoreRow<T, Mask>& row) {
    if constexpr (kSame<Mask, NoMask>) return {0, row.seen};
    // Both count towards the ends, so that a maximum finds them.
    int from_first = 0;
    int end = 0;
    for (int key = lane_index(); key < row.seen; key += kWarpSize) {
      if (!row.is_masked(key)) from_first = max(from_first, row.seen - key), end = key + 1;
    }
    const int first = row.seen - static_cast<int>(warp_max(static_cast<uint32_t>(from_first)));
    end = static_cast<int>(warp_max(static_cast<uint32_t>(end)));
    return end == 0 ? Window{0, 0} : Window{first, end - first};
  }
};

}  // namespace monofold::detail::cuda
