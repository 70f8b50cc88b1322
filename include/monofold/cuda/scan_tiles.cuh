// Scans columns and short rows in one pass (see ScanTilesTiling). A thread keeps a run of each of
// `Batch` sequences in registers. An operand whose tile is one stretch of memory has its bit set in
// `Staged`, and goes through shared memory; the threads read and write the others where they lie.
// `Nested` sequences lie along more than two axes, or are too many for an int.
#pragma once

#include <monofold/cuda/job.cuh>
#include <monofold/cuda/scan_span.cuh>
#include <monofold/cuda/scan_team.cuh>
#include <monofold/cuda/scan_tree.cuh>

namespace monofold::detail::cuda {

template <class Job, Scanner Who, int Run, int Batch, int Staged, bool Nested, bool Exclusive>
class ScanTiles {
  using Op = typename Job::Op;
  using State = typename Job::State;

 public:
  using Arguments = KernelArguments<ScanTilesTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kScanTileThreads;
  static constexpr int kMinBlocks = sizeof(State) > 16 ? 1 : 2;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const ScanTiles tile(call, static_cast<int>(block_index()));
    tile.start_loading();
    const uint32_t later = block_index() + call.tiling.prefetch_blocks;
    if (later > block_index() && later < grid_size()) {
      ScanTiles(call, static_cast<int>(later)).prefetch_inputs();
    }
    tile.scan();
  }

 private:
  using States = Array<State, Run>;
  static constexpr bool kStagesInputs = Staged % (1 << Job::kInputs) != 0;
  static constexpr bool kStagesOutputs = Staged >> Job::kInputs != 0;

  template <int I>
  using Element = Bits<typename Job::template Stored<I>>;

  struct Tag {
    uint32_t value;
  };

  MONOFOLD_DEVICE ScanTiles(const Arguments& call, int block)
      : call_(call),
        tiling_(call.tiling),
        op_(call.arrays.parameters.template as<Op>()),
        strip_(Who == Scanner::grid ? block % tiling_.strips : block),
        part_(Who == Scanner::grid ? block / tiling_.strips : 0),
        first_sequence_(int64_t{strip_} * (tiling_.across.value() * Batch)),
        first_row_(int64_t{part_} * (tiling_.down * Run)),
        sequences_(static_cast<int>(min<int64_t>(tiling_.across.value() * Batch,
                                                 call.arrays.layout.kept.count - first_sequence_))),
        x_(thread_index() % tiling_.across),
        y_(thread_index() / tiling_.across) {}

  MONOFOLD_DEVICE static constexpr bool is_staged(int operand) {
    return (Staged >> operand & 1) != 0;
  }

  // Of the tile, for one operand.
  MONOFOLD_DEVICE int rows(int operand) const {
    const int unread = Exclusive && operand < Job::kInputs ? 1 : 0;
    const int64_t left = call_.arrays.layout.folded.count - unread - first_row_;
    return static_cast<int>(min<int64_t>(tiling_.down * Run, left));
  }

  // In bytes, in 32 or 64 bits.
  template <class Offset>
  MONOFOLD_DEVICE Offset offset_of(const Operand& array, int sequence) const {
    const int slab = sequence / tiling_.width;
    const int column = sequence - slab * tiling_.width.value();
    return slab * static_cast<Offset>(array.kept_strides[1]) +
           column * static_cast<Offset>(array.kept_strides[0]);
  }

  // Both count within the tile.
  MONOFOLD_DEVICE char* address(int operand, int sequence, int row) const {
    const Operand& array = call_.arrays.operands[operand];
    const int64_t index = first_sequence_ + sequence;
    const int64_t down = (first_row_ + row) * array.folded_strides[0];
    if constexpr (Nested) return array.sequence(call_.arrays.layout, index) + down;
    return array.data + offset_of<int64_t>(array, static_cast<int>(index)) + down;
  }

  // A staged tile starts with a slab, so offsets count from there as they do from the array's
  // start.
  template <int I>
  MONOFOLD_DEVICE StagedSpan span(Index<I> /*operand*/) const {
    const Operand& array = call_.arrays.operands[I];
    const int down = (rows(I) - 1) * static_cast<int>(array.folded_strides[0]);
    const int bytes = offset_of<int>(array, sequences_ - 1) + max(down, -down) + sizeof(Element<I>);
    return {tiling_.stage_at[I], tiling_.swizzle_shift[I], address(I, 0, 0), min(down, 0),
            rows(I) > 0 ? bytes : 0};
  }

  MONOFOLD_DEVICE void start_loading() const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      if constexpr (is_staged(I)) span(i).start_loading(call_.arrays.operands[I]);
    });
  }

  MONOFOLD_DEVICE void prefetch_inputs() const {
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      constexpr int kSize = sizeof(Element<I>);
      if constexpr (is_staged(I)) {
        if (thread_index() == 0) span(i).prefetch();
      } else if (call_.arrays.operands[I].kept_strides[0] == kSize && x_ < sequences_) {
        // A thread takes one element of every fourth sector of its run's rows.
        constexpr int kApart = 32 / kSize;
        MONOFOLD_NO_UNROLL
        for (int row = y_ * Run + x_ % kApart; row < min(rows(I), (y_ + 1) * Run); row += kApart) {
          prefetch(address(I, x_, row));
        }
      }
    });
  }

  // Calls visit(k, exists, address) for each element of this thread's run of a sequence.
  template <int I, class Visit>
  MONOFOLD_DEVICE void walk(const StagedSpan& stage, int member, const Visit& visit) const {
    const Operand& array = call_.arrays.operands[I];
    const int sequence = x_ + member * tiling_.across.value();
    const int count = sequence < sequences_ ? rows(I) - y_ * Run : 0;
    if constexpr (is_staged(I)) {
      const auto stride = static_cast<int>(array.folded_strides[0]);
      const int first = stage.anchor() + offset_of<int>(array, sequence) + y_ * Run * stride;
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k) visit(k, k < count, stage.at<Element<I>>(first + k * stride));
    } else {
      const int64_t stride = array.folded_strides[0];
      char* next = address(I, sequence, y_ * Run);
      MONOFOLD_UNROLL
      for (int k = 0; k < Run; ++k, next = advanced(next, stride)) {
        visit(k, k < count, reinterpret_cast<Element<I>*>(next));
      }
    }
  }

  using Spans = Array<StagedSpan, Job::kOperands>;

  template <int First, int End>
  MONOFOLD_DEVICE Spans spans() const {
    Spans all{};
    for_each_index<End - First>([&]<int I>(Index<I>) {
      if constexpr (is_staged(First + I)) all[First + I] = span(Index<First + I>{});
    });
    return all;
  }

  MONOFOLD_DEVICE int64_t position() const { return first_row_ + y_ * Run; }

  template <class Read>
  using Loaded = Array<Bits<typename Read::Stored>, Run>;
  using LoadedRun = typename Job::template PerInput<Loaded>;

  MONOFOLD_DEVICE LoadedRun load(const Spans& stages, int member) const {
    LoadedRun run;
    for_each_index<Job::kInputs>([&]<int I>(Index<I> i) {
      if constexpr (!Job::template is_constant<I>()) {
        walk<I>(stages[I], member, [&](int k, bool exists, const Element<I>* element) {
          field(i, run)[k] = exists ? *element : Element<I>{};
        });
      }
    });
    return run;
  }

  // Elements that do not exist count as zeros, and reach no result that is stored.
  MONOFOLD_DEVICE States scan_run(const LoadedRun& run) const {
    States states;
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      const auto input = Job::input([&]<int I>(Index<I> i) {
        if constexpr (Job::template is_constant<I>()) {
          return Job::template constant<I>(call_.arrays.parameters);
        } else {
          return from_bits<typename Job::template Stored<I>>(field(i, run)[k]);
        }
      });
      states[k] = lift(op_, input, position() + k);
    }
    scan_in_registers(op_, states);
    return states;
  }

  MONOFOLD_DEVICE void store(const Spans& stages, int member, const States& states) const {
    const int64_t first_count = Prefixes<Op, Run, Exclusive>::count_at(position());
    for_each_index<Job::kOutputs>([&]<int Output>(Index<Output>) {
      constexpr int kI = Job::kInputs + Output;
      walk<kI>(stages[kI], member, [&](int k, bool exists, Element<kI>* element) {
        Job::output(op_, states[k], first_count + k, [&]<int I, class T>(Index<I>, T value) {
          if constexpr (I == kI) {
            if (exists) *element = bit_cast<Element<I>>(value);
          }
        });
      });
    });
  }

  MONOFOLD_DEVICE void scan() const {
    uint32_t tag = 0;
    if (Who == Scanner::grid && thread_index() == 0) tag = draw_launch_tag(call_.scratch.tagged);
    if constexpr (kStagesInputs) {
      wait_for_copies();
      sync_block();
    }
    const Spans inputs = spans<0, Job::kInputs>();
    LoadedRun runs[Batch];
    MONOFOLD_UNROLL
    for (int member = 0; member < Batch; ++member) runs[member] = load(inputs, member);

    if constexpr (Who == Scanner::thread) {
      if constexpr (kStagesInputs && kStagesOutputs) sync_block();
      const Spans outputs = spans<Job::kInputs, Job::kOperands>();
      MONOFOLD_UNROLL
      for (int member = 0; member < Batch; ++member) {
        const Prefixes<Op, Run, Exclusive> prefixes(op_, scan_run(runs[member]));
        store(outputs, member, prefixes.states());
      }
    } else {
      scan_in_team(scan_run(runs[0]), tag);
    }

    if constexpr (kStagesOutputs) sync_block();
    for_each_index<Job::kOperands>([&]<int I>(Index<I> i) {
      if constexpr (I >= Job::kInputs && is_staged(I)) span(i).template store<Element<I>>();
    });
  }

  // Thread 0 has the tag.
  MONOFOLD_DEVICE void scan_in_team(const States& scanned, uint32_t tag) const {
    const bool idle = x_ >= sequences_ || y_ >= tiling_.down;
    const ScanTeam<Op> team(op_, tiling_, x_, y_, idle);
    if (Who == Scanner::grid && thread_index() == 0) shared<Tag>().value = tag;
    const State total = team.sweep_block(scanned[Run - 1]);
    if constexpr (Who == Scanner::grid) {
      const int across = tiling_.across.value();
      const int64_t skipped = int64_t{strip_} * tiling_.strip_slots * Slots<State>::kWords * across;
      team.sweep_parts({call_.scratch.tagged + 1 + skipped + x_, across, shared<Tag>().value,
                        tiling_.back_off_nanoseconds},
                       part_, total);
    }
    if (idle) return;

    Prefixes<Op, Run, Exclusive> prefixes(op_, scanned);
    if constexpr (AnyOrder<Op>) {
      State prefix = op_.identity();
      team.for_each_sibling(part_, [&](State sibling) { prefix = op_.combine(sibling, prefix); });
      prefixes.take_in(prefix);
    } else {
      team.for_each_sibling(part_, [&](State sibling) { prefixes.take_in(sibling); });
    }
    store(spans<Job::kInputs, Job::kOperands>(), 0, prefixes.states());
  }

  const Arguments& call_;
  const ScanTilesTiling& tiling_;
  const Op& op_;
  int strip_;
  int part_;
  int64_t first_sequence_;
  int64_t first_row_;
  int sequences_;
  int x_;
  int y_;
};

}  // namespace monofold::detail::cuda
