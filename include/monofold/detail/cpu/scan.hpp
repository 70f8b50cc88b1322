// Scans on the CPU. An operator brings only its inner loops, and libmonofold hands out the work.
#pragma once

#include <monofold/core/plain_runs.hpp>
#include <monofold/detail/cpu/reduce.hpp>

namespace monofold::detail::cpu {

// `before` has the totals of the subtrees before a position, by height.
struct ScanLoops {
  // Scans positions [begin, end) of a sequence, and moves `before` on to the end.
  void (*scan_row)(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                   void* before);
  // Each height has a state for each sequence, and `stride` in all. They move on likewise.
  void (*scan_columns)(const Problem& problem, const Tile& tile, void* before, int stride);
};

// The problem has elements. Unless `carry` is null, it is an inclusive scan of a chunk of longer
// sequences, and that table sums up all before the chunk, and is moved on.
void scan(const Problem& problem, const ScanLoops& loops, const ReduceLoops& folds,
          const SubtreeTable* carry);

template <Operator Op>
class ScanLoopsOf {
  using State = typename Op::State;

  // These two are not inlined, or each operator would have several copies.
  [[gnu::noinline]] static void take_in(const Op& op, State sibling, State* states, int count) {
    for (int i = 0; i < count; ++i) states[i] = op.combine(sibling, states[i]);
  }

  [[gnu::noinline]] static void take_in_each(const Op& op, const State* __restrict siblings,
                                             State* states, int count) {
    for (int i = 0; i < count; ++i) states[i] = op.combine(siblings[i], states[i]);
  }

  static void copy(const State* from, State* to, int count) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * sizeof(State));
  }

  // The scan of 2^k states by themselves.
  static void scan_subtree(const Op& op, State* states, int count) {
    constexpr int kInlineWidth = AnyOrder<Op> ? kBlock : 8;
    for (int width = 1; width < min(count, AnyOrder<Op> ? 2 : kInlineWidth); width *= 2) {
      for (int i = width; i < count; i = AnyOrder<Op> ? i + 1 : (i + 1) | width) {
        states[i] = op.combine(states[(i & -width) - 1], states[i]);
      }
    }
    for (int width = kInlineWidth; width < count; width *= 2) {
      for (int right = width; right < count; right += 2 * width) {
        take_in(op, states[right - 1], states + right, width);
      }
    }
  }

  // The fold of all that lies before the position, for each of `count` sequences.
  [[gnu::noinline]] static void fold_before(const Op& op, const State* before, int stride,
                                            int64_t position, State* totals, int count) {
    for (int i = 0; position == 0 && i < count; ++i) totals[i] = op.identity();
    for_each_height(position, [&](int height) {
      const State* siblings = before + height * stride;
      position % (int64_t{1} << height) == 0 ? copy(siblings, totals, count)
                                             : take_in_each(op, siblings, totals, count);
    });
  }

  static void scan_row(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                       void* totals) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const Line line = Line::along(problem, sequence);
    auto* before = static_cast<State*>(totals);
    // An exclusive scan's results start one place earlier.
    State shifted[1 + kBlock];
    State* states = shifted + 1;
    const int shift = problem.exclusive ? 1 : 0;

    for (int64_t position = begin; position < end;) {
      const int64_t first = position - problem.arrays.layout.first_index;
      int height = subtree_height(position, min<int64_t>(end - position, kBlock));
      const int count = 1 << height;
      states[count - 1] = op.identity();
      const int readable = first + count == problem.length() ? count - shift : count;
      read_states(op, line, first, readable, states, position, 1);
      scan_subtree(op, states, count);
      State total = states[count - 1];

      if (AnyOrder<Op> || problem.exclusive) fold_before(op, before, 1, position, shifted, 1);
      if constexpr (AnyOrder<Op>) {
        take_in(op, shifted[0], states, count);
      } else {
        for_each_height(position, [&](int lower) { take_in(op, before[lower], states, count); });
      }
      write_states(op, line, first, count, states - shift, position + 1 - shift, 1);

      for (; (position >> height & 1) != 0; ++height) take_in(op, before[height], &total, 1);
      before[height] = total;
      position += count;
    }
  }

  static void scan_columns(const Problem& problem, const Tile& tile, void* totals, int stride) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const int count = tile.count;
    auto* before = static_cast<State*>(totals);
    State even[kBlock];
    State odd[kBlock];
    const int64_t origin = problem.arrays.layout.first_index;
    const int64_t begin = origin + tile.start;
    const int64_t end = begin + tile.length;
    fold_before(op, before, stride, begin, begin % 2 == 0 ? odd : even, count);

    for (int64_t row = begin; row < end; ++row) {
      const Line across = Line::across(problem, row - origin);
      State* states = row % 2 == 0 ? even : odd;
      const State* previous = row % 2 == 0 ? odd : even;
      if (problem.exclusive && row + 1 == origin + problem.length()) {
        return write_states(op, across, tile.first, count, previous, row, 0);
      }
      read_states(op, across, tile.first, count, states, row, 0);
      if constexpr (AnyOrder<Op>) {
        take_in_each(op, previous, states, count);
      } else {
        const auto take_in_line = [&](int height) {
          take_in_each(op, before + height * stride, states, count);
        };
        // Once it has taken in its lowest siblings, an element is the total of a new subtree.
        for_each_height(row & ~(row + 1), take_in_line);
        copy(states, before + count_trailing_ones(row) * stride, count);
        for_each_height(row & (row + 1), take_in_line);
      }
      write_states(op, across, tile.first, count, problem.exclusive ? previous : states,
                   problem.exclusive ? row : row + 1, 0);
    }
    if constexpr (AnyOrder<Op>) {
      // Only the fold of all the heights counts, so the lowest can stand for the others.
      for_each_height(end, [&](int height) {
        State* totals_here = before + height * stride;
        if (end % (int64_t{1} << height) == 0)
          return copy(end % 2 == 0 ? odd : even, totals_here, count);
        for (int i = 0; i < count; ++i) totals_here[i] = op.identity();
      });
    }
  }

 public:
  static constexpr ScanLoops kLoops = {&scan_row, &scan_columns};
};

// A sequence is cut into subtrees of at most a run, which take in their siblings together.
template <Operator Op>
  requires HasPlainRuns<Op>
class ScanLoopsOf<Op> {
  using State = typename Op::State;
  using Input = typename Op::Input;

  static constexpr int kRun = 16;

  // The `count` <= kRun elements from the position on have the same siblings. If they are a
  // subtree, `before` moves past them.
  template <bool Exclusive>
  [[gnu::flatten]] static void scan_run(const Op& op, const Input* inputs, int count, int readable,
                                        int64_t position, State* before, int stride,
                                        typename Op::Output* outputs) {
    Array<Input, kRun> run{};
    std::memcpy(&run, inputs, static_cast<std::size_t>(readable) * sizeof(Input));
    const auto results = scan_plain_run<Exclusive>(
        op, run, [&] { return run; }, position,
        [&](const auto& visit) {
          for_each_height(position, [&](int height) { visit(before[height * stride]); });
        });
    std::memcpy(outputs, &results, static_cast<std::size_t>(count) * sizeof(*outputs));
    if (readable < count) return;
    State total = op.fold_run(run, count, position);
    int height = floor_log2(count);
    for (; position >> height & 1; ++height) total = op.combine(before[height * stride], total);
    before[height * stride] = total;
  }

  static void scan_span(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                        State* before, int stride) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const Line line = Line::along(problem, sequence);
    const auto scan = problem.exclusive ? &scan_run<true> : &scan_run<false>;
    for (int64_t position = begin; position < end;) {
      const int64_t first = position - problem.arrays.layout.first_index;
      const auto count = static_cast<int>(min(end - position, kBlock - position % kBlock));
      const int readable = count - (problem.exclusive && first + count == problem.length() ? 1 : 0);
      Input buffer[kBlock];
      typename Op::Output outputs[kBlock];
      const Input* inputs = read_block(line, first, readable, buffer);
      for (int done = 0; done < count;) {
        const int length = 1 << subtree_height(position, min(count - done, kRun));
        scan(op, inputs + done, length, min(length, readable - done), position, before, stride,
             outputs + done);
        done += length;
        position += length;
      }
      write_block(line, first, count, outputs);
    }
  }

  static void scan_row(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                       void* before) {
    scan_span(problem, sequence, begin, end, static_cast<State*>(before), 1);
  }

  // A few lines at a time, which stay in the cache from one column to the next.
  static void scan_columns(const Problem& problem, const Tile& tile, void* before, int stride) {
    const int64_t begin = problem.arrays.layout.first_index + tile.start;
    for (int64_t position = begin; position < begin + tile.length;) {
      const int64_t end = min(round_up(position + 1, kRun), begin + tile.length);
      for (int i = 0; i < tile.count; ++i) {
        scan_span(problem, tile.first + i, position, end, static_cast<State*>(before) + i, stride);
      }
      position = end;
    }
  }

 public:
  static constexpr ScanLoops kLoops = {&scan_row, &scan_columns};
};

}  // namespace monofold::detail::cpu
