// The softmax of short rows and of columns, on a scan's tiles. A thread keeps a run of each of
// `Batch` sequences in registers, from their fold to their results. With ScanScope::grid, a
// reduction has left the sequences' states in scratch memory.
#pragma once

#include <monofold/detail/scan/tile.cuh>
#include <monofold/detail/softmax/output.cuh>

namespace monofold::detail::cuda {

template <class Job, class Form, ScanScope Scope, int Run, int Batch, int Staged, int Packed,
          Staging How, bool Nested>
class SoftmaxRuns {
  using Tile = ScanTile<Job, Scope, Run, Batch, Staged, Packed, How, Nested, false>;

 public:
  using Arguments = typename Tile::Arguments;
  static constexpr int kMaxThreads = scan_tile_threads(1);
  static constexpr int kMinBlocks = Run * sizeof(typename Job::Input) > 128 ? 1 : 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const Tile tile(call, static_cast<int>(block_index()));
    tile.start_loading();
    State total = Op{}.identity();
    if (Scope == ScanScope::grid && !tile.is_idle()) {
      total = static_cast<const State*>(call.scratch.plain)[tile.sequence()];
    }
    if constexpr (Tile::is_staged(0)) {
      wait_for_copies();
      sync_block();
    }
    const auto read = tile.template reader<0, Run>();
    Array<Elements, Batch> runs;
    MONOFOLD_UNROLL
    for (int member = 0; member < Batch; ++member) runs[member] = widened(read(member, 0));
    Normalizer<Wide> normalizer{};
    if constexpr (Scope == ScanScope::block) {
      normalizer = fold_in_block(call, tile, runs[0]);
    } else if constexpr (Tile::is_staged(0) && Tile::is_staged(1)) {
      sync_block();
    }
    if constexpr (Scope == ScanScope::grid) normalizer = Form::normalizer(total);

    const auto write = tile.template writer<1, Run>();
    MONOFOLD_UNROLL
    for (int member = 0; member < Batch; ++member) {
      if constexpr (Scope == ScanScope::run)
        normalizer = Form::normalizer(fold_run(Op{}, runs[member], Run, 0));
      if (is_nan(normalizer.constant)) [[unlikely]] {
        using Out = typename Output::Out;
        MONOFOLD_NO_UNROLL
        for (int k = 0; k < Run; k += Tile::template kUnitLength<1>) {
          tile.template writer<1, Tile::template kUnitLength<1>>()(
              member, k, [](int /*k*/) { return bit_cast<Bits<Out>>(quiet_nan<Out>()); });
        }
        continue;
      }
      const auto results = Output::template results<Run>(runs[member], normalizer);
      write(member, 0, [&](int k) { return results[k]; });
    }
    if constexpr (Tile::is_staged(1)) sync_block();
    tile.store();
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Output = SoftmaxOutput<Job, Form>;
  using Wide = typename Output::Wide;
  using Elements = Array<Wide, Run>;

  template <class Bits>
  MONOFOLD_DEVICE static Elements widened(const Array<Bits, Run>& run) {
    Elements elements;
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k)
      elements[k] = Output::widened(from_bits<typename Output::In>(run[k]));
    return elements;
  }

  // Padding with -inf changes no bit.
  MONOFOLD_DEVICE static Normalizer<Wide> fold_in_block(const Arguments& call, const Tile& tile,
                                                        Elements& run) {
    const int across = call.tiling.across.value();
    const int down = call.tiling.down;
    const int count = static_cast<int>(call.arrays.layout.folded.count) - tile.y * Run;
    if (count < Run) {
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k) run[k] = k < count ? run[k] : lowest<Wide>();
    }
    constexpr int kPiece = min(Run, 8);
    State total = fold_unrolled<Run / kPiece>(Op{}, ceil_div(count, kPiece), [&](int piece) {
      return fold_unrolled<kPiece>(Op{}, kPiece,
                                   [&](int k) { return Op{}.lift(run[piece * kPiece + k]); });
    });
    State* totals = in_shared<State>(first_shared_line() + call.tiling.totals_at);
    // The first threads do each level, so that few warps have to. Levels take turns in two arrays.
    State* mine = totals + thread_index();
    State* others = totals + block_size() + thread_index();
    MONOFOLD_NO_UNROLL
    for (int nodes = down; nodes > 1; nodes = (nodes + 1) / 2) {
      if (tile.y < nodes) *mine = total;
      sync_block();
      if (2 * tile.y < nodes) {
        total = mine[tile.y * across];
        if (2 * tile.y + 1 < nodes) total = Op{}.combine(total, mine[(tile.y + 1) * across]);
      }
      State* read = mine;
      mine = others;
      others = read;
    }
    auto* normalizer = reinterpret_cast<Normalizer<Wide>*>(mine - thread_index()) + tile.x;
    if (tile.y == 0) *normalizer = Form::normalizer(total);
    sync_block();
    return *normalizer;
  }
};

}  // namespace monofold::detail::cuda
