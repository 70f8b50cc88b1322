// Reduces short rows, and columns of any width and alignment (see TilesTiling). A block copies a
// tile to shared memory in vectors; then each thread folds a chunk of one sequence from there.
#pragma once

#include <monofold/detail/device/copy_lines.cuh>
#include <monofold/detail/device/job.cuh>
#include <monofold/detail/reduce/column_group.cuh>

namespace monofold::detail::cuda {

// The inputs have one element size and the same strides. A thread loads `Run` elements at a time.
// `Together` is how many one load gets if they are neighbours, and 0 if they are not.
template <class Job, Line Kind, int Run, int Together, TileScope Scope>
struct ReduceTiles {
  using Arguments = KernelArguments<TilesTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kMaxTileThreads;
  static constexpr int kMinBlocks = ceil_div(2, Job::kBlockShare);

  // Many short lines take longer to prefetch than that gains.
  MONOFOLD_DEVICE static void prefetch(const Arguments& call)
    requires(Kind != Line::row || Scope == TileScope::run || Scope == TileScope::blocks)
  {
    const Tile tile = my_tile(call);
    const int64_t first = tile.part * call.tiling.part_stride;
    tile.prefetch(first, tile.rows_from(first));
  }

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    if constexpr (Scope <= TileScope::thread) {
      fold_alone(call, my_tile(call));
    } else {
      fold_in_groups(call, my_tile(call));
    }
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  static constexpr int kSize = sizeof(typename Job::template Stored<0>);
  static constexpr int kPacket = max(Together, 1);
  // With few results, the input is loaded evict-first. The results then stay in L2, and DRAM does
  // not switch between reading and writing.
  static constexpr bool kFewResults = Scope != TileScope::run;

  // Where the first element of a tile is in shared memory, for each input.
  using Staged = Array<const char*, Job::kInputs>;

  struct Tile {
    const Arguments& call;
    int64_t offset;  // of its first element, in bytes
    int64_t first_slab;
    int64_t first_sequence;
    int slabs;
    int columns;
    int part;

    MONOFOLD_DEVICE int sequences() const { return slabs * columns; }

    MONOFOLD_DEVICE int64_t first_index(int sequence) const {
      return Job::first_index(call.arrays.layout, first_sequence + sequence);
    }

    // The rows of the step that starts at `row`.
    MONOFOLD_DEVICE int rows_from(int64_t row) const {
      const int64_t left = call.arrays.layout.folded.count - row;
      if constexpr (Scope <= TileScope::thread) return static_cast<int>(left);
      return static_cast<int>(min<int64_t>(call.tiling.chunk * call.tiling.grid.down, left));
    }

    MONOFOLD_DEVICE char* stage_of(int input) const {
      return reinterpret_cast<char*>(dynamic_shared()) + input * call.tiling.stage_bytes;
    }

    MONOFOLD_DEVICE const char* address(int input, int64_t row) const {
      const Operand& array = call.arrays.operands[input];
      return array.data + offset + row * array.folded_strides[0];
    }

    MONOFOLD_DEVICE Staged staged(int64_t first_row) const {
      Staged starts;
      MONOFOLD_UNROLL
      for (int i = 0; i < Job::kInputs; ++i)
        starts[i] = stage_of(i) + misalignment(address(i, first_row));
      return starts;
    }

    MONOFOLD_DEVICE void start_loading(int64_t first_row, int rows) const {
      const TilesTiling& tiling = call.tiling;
      MONOFOLD_UNROLL
      for (int i = 0; i < Job::kInputs; ++i) {
        const Operand& array = call.arrays.operands[i];
        char* stage = stage_of(i);
        const char* start = address(i, first_row);
        if constexpr (Kind == Line::tile) {
          start_copying_span<kFewResults>(stage, array, start, sequences() * rows * kSize);
        } else {
          const int count = Kind == Line::slab ? slabs : Kind == Line::row ? rows : chunks(rows);
          start_copying_lines<kFewResults>(stage, array, start, tiling.lines, count);
        }
      }
    }

    MONOFOLD_DEVICE void prefetch(int64_t first_row, int rows) const {
      const int lines = Kind == Line::row ? rows : Kind == Line::slab ? slabs : 1;
      const int bytes = (Kind == Line::row    ? 1
                         : Kind == Line::slab ? rows
                                              : slabs * rows) *
                        columns * kSize;
      if (bytes < 2 * kVectorBytes) return;
      // A warp's lanes prefetch in turn, so neighbouring lines go to different warps.
      MONOFOLD_NO_UNROLL
      for (int line = lane_index() * (block_size() / kWarpSize) + warp_index(); line < lines;
           line += block_size()) {
        MONOFOLD_UNROLL
        for (int i = 0; i < Job::kInputs; ++i) {
          const Operand& array = call.arrays.operands[i];
          prefetch_bytes(array.data + offset + first_row * array.folded_strides[0] +
                             line * call.tiling.lines.stride,
                         bytes);
        }
      }
    }

    MONOFOLD_DEVICE int chunks(int rows) const {
      return ((rows - 1) >> count_ones(call.tiling.chunk - 1)) + 1;
    }

    // How far from the first element a sequence starts in shared memory.
    MONOFOLD_DEVICE int start_of(int sequence) const {
      const TilesTiling& tiling = call.tiling;
      if constexpr (Kind == Line::row || Kind == Line::chunk) return sequence * kSize;
      if constexpr (Together > 0) return sequence * tiling.slab_pitch;
      return sequence / tiling.columns * tiling.slab_pitch + sequence % tiling.columns * kSize;
    }

    MONOFOLD_DEVICE void store(int sequence, const State& total) const {
      // Says at compile time that there is one axis, and leaves only a short index to multiply.
      Arrays<Job::kOperands> arrays = call.arrays;
      arrays.layout.kept.rank = 1;
      MONOFOLD_UNROLL
      for (Operand& array : arrays.operands) array.data += first_sequence * array.kept_strides[0];
      if (Together == 0 && call.tiling.scatters) [[unlikely]] {
        const int64_t slab = first_slab + sequence / call.tiling.columns;
        MONOFOLD_UNROLL
        for (Operand& array : arrays.operands)
          array.data += slab * (array.kept_strides[1] - call.tiling.width * array.kept_strides[0]);
      }
      Job::store(arrays, static_cast<uint32_t>(sequence), total);
    }
  };

  // Blocks that run at the same time read the same rows.
  MONOFOLD_DEVICE static Tile my_tile(const Arguments& call) {
    const TilesTiling& tiling = call.tiling;
    const auto block = static_cast<int>(block_index());
    const int rest = block / tiling.grid.strips;
    const int stack = Scope == TileScope::blocks ? rest / tiling.grid.parts : rest;
    const int64_t slab = int64_t{stack} * tiling.slabs;
    const int64_t column = int64_t{block % tiling.grid.strips} * tiling.columns.value();
    return {call,
            slab * tiling.slab_stride + column * kSize,
            slab,
            slab * tiling.width + column,
            static_cast<int>(min<int64_t>(tiling.slabs, tiling.slab_count - slab)),
            static_cast<int>(min<int64_t>(tiling.columns.value(), tiling.width - column)),
            Scope == TileScope::blocks ? rest % tiling.grid.parts : 0};
  }

  MONOFOLD_DEVICE static const Op& op(const Arguments& call) {
    return call.arrays.parameters.template as<Op>();
  }

  MONOFOLD_DEVICE static void fold_alone(const Arguments& call, const Tile& tile) {
    const int length =
        Scope == TileScope::run ? Run : static_cast<int>(call.arrays.layout.folded.count);
    tile.start_loading(0, length);
    const Staged staged = tile.staged(0);
    wait_for_copies();
    sync_block();
    MONOFOLD_NO_UNROLL
    for (int sequence = thread_index(); sequence < tile.sequences(); sequence += block_size()) {
      const int64_t index = tile.first_index(sequence);
      if constexpr (Scope == TileScope::run) {
        tile.store(sequence,
                   fold_rows<Run>(call, op(call), staged, tile.start_of(sequence), index));
      } else {
        tile.store(sequence, fold_chunk(call, staged, tile.start_of(sequence), index, length));
      }
    }
  }

  MONOFOLD_DEVICE static void fold_in_groups(const Arguments& call, const Tile& tile) {
    const TilesTiling& tiling = call.tiling;
    const int part = tile.part;
    auto* totals = reinterpret_cast<State*>(reinterpret_cast<char*>(dynamic_shared()) +
                                            Job::kInputs * tiling.stage_bytes);
    const ColumnGroup<Op> group(op(call), tiling.grid, tile.sequences(), totals);
    const int start = tile.start_of(group.x) + group.y * tiling.chunk_pitch;
    const int64_t index = tile.first_index(group.x);
    const int steps = part < tiling.long_parts ? tiling.steps : tiling.short_steps;

    State total = fold_in_turn<kMaxStepHeight>(op(call), steps, [&](int step) {
      const int64_t first = part * tiling.part_stride + step * tiling.step_stride;
      const int rows = tile.rows_from(first);
      if (step > 0) sync_block();
      tile.start_loading(first, rows);
      const Staged staged = tile.staged(first);
      wait_for_copies();
      sync_block();
      const int skipped = group.y * tiling.chunk;
      State state = op(call).identity();
      if (group.active && skipped < rows) {
        state = fold_chunk(call, staged, start, index + first + skipped,
                           min(tiling.chunk, rows - skipped));
      }
      return AnyOrder<Op> ? state : group.fold(state, tile.chunks(rows));
    });
    if constexpr (AnyOrder<Op>) total = group.fold(total, tiling.grid.down);
    if (!group.leads()) return;
    if constexpr (Scope == TileScope::blocks) {
      auto* part_totals =
          static_cast<State*>(call.scratch.plain) + part * call.arrays.layout.kept.count;
      part_totals[tile.first_sequence + group.x] = total;
    } else {
      tile.store(group.x, total);
    }
  }

  MONOFOLD_DEVICE static int row_pitch(const Arguments& call) {
    return Together > 0 ? kSize : call.tiling.row_pitch;
  }

  // Folds the first `count` of N elements of a sequence. The first has this index, and is `start`
  // bytes into the tile.
  template <int N, class Form>
  MONOFOLD_DEVICE static typename Form::State fold_rows(const Arguments& call, const Form& form,
                                                        const Staged& staged, int start,
                                                        int64_t index, int count = N) {
    constexpr int kPackets = ceil_div(N, kPacket);
    using Raw = typename Packet<typename Job::template Stored<0>, kPacket>::Raw;
    Raw packets[Job::kInputs][kPackets];
    MONOFOLD_UNROLL
    for (int i = 0; i < Job::kInputs; ++i) {
      MONOFOLD_UNROLL
      for (int k = 0; k < kPackets; ++k) {
        const int row = k * kPacket < count ? k * kPacket : 0;
        const auto* raw = reinterpret_cast<const Raw*>(staged[i] + start + row * row_pitch(call));
        if constexpr (kSame<Raw, Vector>) {
          packets[i][k] = load_shared(raw);
        } else {
          packets[i][k] = *raw;
        }
      }
    }
    return Job::template fold_elements<N>(form, count, index, [&]<int I>(Index<I>, int k) {
      return Packet<typename Job::template Stored<I>, kPacket>{
          packets[I][k / kPacket]}[k % kPacket];
    });
  }

  // The same for any number.
  template <class Form>
  MONOFOLD_DEVICE static typename Form::State fold_runs(const Arguments& call, const Form& form,
                                                        const Staged& staged, int start,
                                                        int64_t index, int count) {
    const auto fold = [&]<int N>(Index<N>, int skipped) {
      return fold_rows<N>(call, form, staged, start + skipped * row_pitch(call), index + skipped);
    };
    return fold_in_turn<kTileChunkHeight>(
        form, ceil_div(static_cast<uint32_t>(count), Run), [&](int run) {
          if ((run + 1) * Run <= count) return fold(Index<Run>{}, run * Run);
          // The rest is a subtree for each set bit of the count, folded from the last and smallest.
          auto state = form.identity();
          for_each_index<floor_log2(Run / kPacket)>([&]<int Level>(Index<Level>) {
            constexpr int kLength = kPacket << Level;
            if ((count & kLength) == 0) return;
            const auto earlier = fold(Index<kLength>{}, count & -(2 * kLength));
            state = (count & (kLength - 1)) == 0 ? earlier : form.combine(earlier, state);
          });
          return state;
        });
  }

  // An operator that is rescued tries plain arithmetic first, and has little code for the rest.
  MONOFOLD_DEVICE static State fold_chunk(const Arguments& call, const Staged& staged, int start,
                                          int64_t index, int count) {
    if constexpr (IsRescued<Op>) {
      constexpr int kShortRun = max(kPacket, 8);
      const auto total = fold_runs(call, typename Op::Plain{}, staged, start, index, count);
      if (Op::is_in_range(total)) [[likely]]
        return Op::from_plain(total);
      return fold_in_turn<kMaxStepHeight, 1>(op(call), ceil_div(count, kShortRun), [&](int run) {
        const int skipped = run * kShortRun;
        return fold_rows<kShortRun>(call, op(call), staged, start + skipped * row_pitch(call),
                                    index + skipped, min(count - skipped, kShortRun));
      });
    } else {
      return fold_runs(call, op(call), staged, start, index, count);
    }
  }
};

}  // namespace monofold::detail::cuda
