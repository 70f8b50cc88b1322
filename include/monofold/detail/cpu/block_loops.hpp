// An operator's scalar loops, on up to a block of states. They serve segments, small calls, and the
// ragged ends of other work.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/detail/cpu/blocks.hpp>
#include <monofold/detail/cpu/vector_form.hpp>
#include <monofold/detail/plan/partitions.hpp>

namespace monofold::detail::cpu {

static_assert(kBlock == kSubrowLength);

// Row i of a block has its states from bounds[i] up to bounds[i + 1].
struct BlockLoops {
  // Reads elements of one sequence. Their indices are those listed, or else their own.
  void (*lift)(const Problem& problem, int64_t sequence, int64_t first, int count,
               const int64_t* indices, void* states);
  void (*fold)(const Problem& problem, const void* states, const int* bounds, int rows,
               void* totals);
  void (*scan)(const Problem& problem, void* states, const int* bounds, int rows);
  void (*take_in)(const Problem& problem, const void* sibling, void* states, int count);
  // Each of `earlier` takes in the state at its place in `later`.
  void (*combine)(const Problem& problem, int count, void* earlier, const void* later);
  // Writes the results of states that stand for so many elements each.
  void (*store)(const Line& line, int64_t first, int count, const void* states,
                const int64_t* lengths);
  VectorForm form;
};

template <Operator Op>
class BlockLoopsOf {
  using State = typename Op::State;

  static void lift_block(const Problem& problem, int64_t sequence, int64_t first, int count,
                         const int64_t* indices, void* states) {
    const Op& op = problem.arrays.parameters.as<Op>();
    typename Op::Input buffer[kBlock];
    const auto* inputs = read_block(Line::along(problem, sequence), first, count, buffer);
    const int64_t index = problem.arrays.layout.first_index + first;
    for (int i = 0; i < count; ++i) {
      static_cast<State*>(states)[i] =
          lift(op, inputs[i], indices != nullptr ? indices[i] : index + i);
    }
  }

  [[gnu::noinline]] static State fold_row(const Op& op, const State* states, int count) {
    // Longer runs of larger states would cost more in code than they gain.
    constexpr int kRun = sizeof(State) == sizeof(typename Op::Input) ? 16
                         : sizeof(State) <= 16                       ? 4
                                                                     : 2;
    if (count <= kRun) return fold_unrolled<kRun>(op, count, [&](int i) { return states[i]; });
    const int left = 1 << (31 - __builtin_clz(static_cast<unsigned>(count - 1)));
    return op.combine(fold_row(op, states, left), fold_row(op, states + left, count - left));
  }

  static void fold(const Problem& problem, const void* states, const int* bounds, int rows,
                   void* totals) {
    const Op& op = problem.arrays.parameters.as<Op>();
    for (int row = 0; row < rows; ++row) {
      const int count = bounds[row + 1] - bounds[row];
      static_cast<State*>(totals)[row] =
          count == 0 ? op.identity()
                     : fold_row(op, static_cast<const State*>(states) + bounds[row], count);
    }
  }

  static void scan(const Problem& problem, void* states, const int* bounds, int rows) {
    const Op& op = problem.arrays.parameters.as<Op>();
    for (int row = 0; row < rows; ++row) {
      State* first = static_cast<State*>(states) + bounds[row];
      const int count = bounds[row + 1] - bounds[row];
      for (int width = 1; width < (AnyOrder<Op> ? 2 : count); width *= 2) {
        for (int i = width; i < count; i = AnyOrder<Op> ? i + 1 : (i + 1) | width) {
          first[i] = op.combine(first[(i & -width) - 1], first[i]);
        }
      }
    }
  }

  static void take_in(const Problem& problem, const void* sibling, void* states, int count) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const State earlier = *static_cast<const State*>(sibling);
    auto* later = static_cast<State*>(states);
    for (int i = 0; i < count; ++i) later[i] = op.combine(earlier, later[i]);
  }

  static void combine(const Problem& problem, int count, void* __restrict earlier,
                      const void* later) {
    const Op& op = problem.arrays.parameters.as<Op>();
    auto* states = static_cast<State*>(earlier);
    for (int i = 0; i < count; ++i) {
      states[i] = op.combine(states[i], static_cast<const State*>(later)[i]);
    }
  }

  static void store(const Line& line, int64_t first, int count, const void* states,
                    const int64_t* lengths) {
    const Op& op = line.problem.arrays.parameters.as<Op>();
    typename Op::Output outputs[kBlock];
    outputs[0] = {};  // overwritten, which compilers cannot tell
    for (int i = 0; i < count; ++i) {
      outputs[i] = finish(op, static_cast<const State*>(states)[i], lengths[i]);
    }
    write_block(line, first, count, outputs);
  }

 public:
  static constexpr BlockLoops kLoops = {
      &lift_block, &fold, &scan, &take_in, &combine, &store, vector_form_of<Op>()};
};

}  // namespace monofold::detail::cpu
