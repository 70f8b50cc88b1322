// Scans on the CPU. An operator brings only its inner loops, and libmonofold hands out the work.
#pragma once

#include <monofold/cpu/reduce.hpp>

#include <algorithm>
#include <memory>

namespace monofold::detail::cpu {

// `before` has kCarryStates states: the totals of the subtrees before a position, by height.
struct ScanLoops {
  // Scans positions [begin, end) of a sequence, and moves `before` on to the end.
  void (*scan_row)(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                   void* before);
  // Moves `before` on from a position, past a subtree with this total.
  void (*append)(const Problem& problem, int64_t position, int height, const void* total,
                 void* before);
  // Scans up to kBlock whole sequences, side by side.
  void (*scan_columns)(const Problem& problem, int64_t first, int count);
};

// The problem has elements. Unless `carry` is null, its one sequence is a chunk of a longer one.
void scan(const Problem& problem, const ScanLoops& loops, const ReduceLoops& folds, void* carry);

template <Operator Op>
class ScanLoopsOf {
  using State = typename Op::State;
  using Input = typename Op::Input;
  using Output = typename Op::Output;

  // These loops are not inlined, or each operator would have several copies.
  [[gnu::noinline]] static void take_in(const Op& op, State sibling, State* states, int count) {
    for (int i = 0; i < count; ++i) states[i] = op.combine(sibling, states[i]);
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

  static State total_of(const Op& op, const Subtrees<Op>& before) {
    State total = op.identity();
    bool is_empty = true;
    before.for_each([&](State sibling) {
      total = is_empty ? sibling : op.combine(sibling, total);
      is_empty = false;
    });
    return total;
  }

  // The first has `behind` elements behind it, and each next one `step` more.
  [[gnu::noinline]] static void write(const Op& op, const Blocks<Op>& blocks, const Line& line,
                                      int64_t first, int count, const State* states, int64_t behind,
                                      int step) {
    Output outputs[kBlock];
    outputs[0] = {};  // overwritten, which compilers cannot tell
    for (int i = 0; i < count; ++i) outputs[i] = finish(op, states[i], behind + i * step);
    blocks.write(line, first, count, outputs);
  }

  [[gnu::noinline]] static void read(const Op& op, const Blocks<Op>& blocks, const Line& line,
                                     int64_t first, int count, State* states, int64_t index,
                                     int step) {
    Input buffer[kBlock];
    const Input* inputs = blocks.read(line, first, count, buffer);
    for (int i = 0; i < count; ++i) states[i] = lift(op, inputs[i], index + i * step);
  }

  static void scan_row(const Problem& problem, int64_t sequence, int64_t begin, int64_t end,
                       void* totals) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const Blocks<Op> blocks(problem);
    const Line line = Line::along(problem, sequence);
    Subtrees<Op> before{static_cast<State*>(totals), begin};
    // An exclusive scan's results start one place earlier.
    State shifted[1 + kBlock];
    State* states = shifted + 1;
    const int shift = problem.exclusive ? 1 : 0;

    while (before.count < end) {
      const int64_t position = before.count;
      const int64_t first = position - problem.arrays.layout.first_index;
      const int height = subtree_height(position, min<int64_t>(end - position, kBlock));
      const int count = 1 << height;
      states[count - 1] = op.identity();
      const int readable = first + count == problem.length() ? count - shift : count;
      read(op, blocks, line, first, readable, states, position, 1);
      scan_subtree(op, states, count);
      const State total = states[count - 1];

      if (AnyOrder<Op> || problem.exclusive) shifted[0] = total_of(op, before);
      if constexpr (AnyOrder<Op>) {
        take_in(op, shifted[0], states, count);
      } else {
        before.for_each([&](State sibling) { take_in(op, sibling, states, count); });
      }
      write(op, blocks, line, first, count, states - shift, position + 1 - shift, 1);
      before.append(op, total, height);
    }
  }

  static void append(const Problem& problem, int64_t position, int height, const void* total,
                     void* totals) {
    Subtrees<Op>{static_cast<State*>(totals), position}.append(
        problem.arrays.parameters.as<Op>(), *static_cast<const State*>(total), height);
  }

  static void scan_columns(const Problem& problem, int64_t first, int count) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const Blocks<Op> blocks(problem);
    const int64_t length = problem.length();
    // A line for each height of subtree, and one each for the results of this row and the last.
    const int heights = floor_log2(length) + 1;
    // Not a vector, which would pack a state that is a bool.
    const auto size = static_cast<std::size_t>((heights + 2) * count);
    const std::unique_ptr<State[]> lines(new State[size]);
    std::fill_n(lines.get(), size, op.identity());
    const auto line = [&](int number) { return lines.get() + number * count; };
    State* states = line(heights);
    State* previous = line(heights + 1);
    const auto take_in_line = [&](const State* __restrict siblings) {
      for (int i = 0; i < count; ++i) states[i] = op.combine(siblings[i], states[i]);
    };

    for (int64_t row = 0; row < length; ++row, std::swap(states, previous)) {
      const Line across = Line::across(problem, row);
      if (!problem.exclusive || row + 1 < length)
        read(op, blocks, across, first, count, states, row, 0);
      if constexpr (AnyOrder<Op>) {
        take_in_line(previous);
      } else {
        // Once it has taken in its lowest siblings, an element is the total of a new subtree.
        const int closed = count_trailing_ones(row);
        for (int height = 0; height < heights; ++height) {
          if (height == closed) std::copy_n(states, count, line(height));
          if ((row >> height & 1) != 0) take_in_line(line(height));
        }
      }
      write(op, blocks, across, first, count, problem.exclusive ? previous : states,
            problem.exclusive ? row : row + 1, 0);
    }
  }

 public:
  static constexpr ScanLoops kLoops = {&scan_row, &append, &scan_columns};
};

}  // namespace monofold::detail::cpu
