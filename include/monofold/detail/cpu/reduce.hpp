// Reductions on the CPU. An operator brings only its inner loops. libmonofold cuts the work into
// tiles, hands them to threads, and can run several operators' loops over each while it is cached.
#pragma once

#include <monofold/detail/cpu/fold.hpp>
#include <monofold/detail/cpu/vector_form.hpp>

#include <span>

namespace monofold::detail::cpu {

// Elements [start, start + length) of sequences [first, first + count), which are a subtree of
// each.
struct Tile {
  int64_t first;
  int count;
  int64_t start;
  int64_t length;
};

// Each takes or gives one state for each sequence, of which there are at most kBlock.
struct ReduceLoops {
  void (*fold_rows)(const Problem& problem, const Tile& tile, void* states);
  // For tiles of length 1 or kColumnRun.
  void (*fold_columns)(const Problem& problem, const Tile& tile, void* states);
  void (*combine)(const Problem& problem, int count, void* earlier, const void* later);
  void (*store)(const Problem& problem, int64_t first, int count, const void* states);
  VectorForm form;
  // Reads elements as states, for a form with its own lift. That takes no index.
  void (*lift)(const Line& line, int64_t first, int count, void* states);
  // If the vector loops are those of its plain arithmetic: makes its states of their totals, in
  // place. Unless they `stayed_in_range` throughout, it folds the doubtful sequences again.
  void (*rescue)(const Problem& problem, const Tile& tile, bool stayed_in_range, void* states);
};

inline constexpr int kColumnRun = 8;

struct Reduction {
  const Problem* problem;
  const ReduceLoops* loops;
};

// The problems have the same layout and inputs, and at least one sequence.
void reduce(std::span<const Reduction> reductions);

template <Operator Op>
class LoopsOf {
  using State = typename Op::State;
  using Input = typename Op::Input;

  static void fold_rows(const Problem& problem, const Tile& tile, void* states) {
    const Op& op = problem.arrays.parameters.as<Op>();
    for (int i = 0; i < tile.count; ++i) {
      static_cast<State*>(states)[i] =
          tile.length == 0 ? op.identity()
                           : fold_range(op, Line::along(problem, tile.first + i), tile.start,
                                        tile.length, problem.arrays.layout.first_index);
    }
  }

  static void fold_columns(const Problem& problem, const Tile& tile, void* __restrict states) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const int count = tile.count;
    const int64_t index = problem.arrays.layout.first_index + tile.start;
    if (tile.length == 1) {
      return read_states(op, Line::across(problem, tile.start), tile.first, count,
                         static_cast<State*>(states), index, 0);
    }
    Input buffers[kColumnRun][kBlock];
    const Input* rows[kColumnRun];
    for (int k = 0; k < kColumnRun; ++k) {
      rows[k] = read_block(Line::across(problem, tile.start + k), tile.first, count, buffers[k]);
    }
    for (int i = 0; i < count; ++i) {
      Array<Input, kColumnRun> run;
      for (int k = 0; k < kColumnRun; ++k) run[k] = rows[k][i];
      static_cast<State*>(states)[i] = fold_run(op, run, kColumnRun, index);
    }
  }

  static void combine(const Problem& problem, int count, void* __restrict earlier,
                      const void* later) {
    const Op& op = problem.arrays.parameters.as<Op>();
    auto* states = static_cast<State*>(earlier);
    for (int i = 0; i < count; ++i) {
      states[i] = op.combine(states[i], static_cast<const State*>(later)[i]);
    }
  }

  static void store(const Problem& problem, int64_t first, int count, const void* states) {
    write_states(problem.arrays.parameters.as<Op>(), Line::across(problem, 0), first, count,
                 static_cast<const State*>(states), problem.length(), 0);
  }

  static void lift_line(const Line& line, int64_t first, int count, void* states) {
    if constexpr (IsRescued<Op>) {
      using Plain = typename Op::Plain;
      read_states(Plain{}, line, first, count, static_cast<typename Plain::State*>(states), 0, 0);
    } else {
      read_states(line.problem.arrays.parameters.as<Op>(), line, first, count,
                  static_cast<State*>(states), 0, 0);
    }
  }

  static void rescue(const Problem& problem, const Tile& tile, bool stayed_in_range, void* states) {
    using Total = typename Op::Plain::State;
    // From the end, since a state is larger than a total.
    for (int end = tile.count; end > 0; end -= kBlock) {
      const int first = max(end - kBlock, 0);
      Total totals[kBlock];
      std::memcpy(totals, static_cast<const Total*>(states) + first,
                  static_cast<std::size_t>(end - first) * sizeof(Total));
      State* own = static_cast<State*>(states) + first;
      for (int i = 0; i < end - first; ++i) own[i] = Op::from_plain(totals[i]);
      for (int i = 0; !stayed_in_range && i < end - first; ++i) {
        if (Op::is_in_range(totals[i])) continue;
        fold_rows(problem, {tile.first + first + i, 1, tile.start, tile.length}, own + i);
      }
    }
  }

  static constexpr decltype(ReduceLoops::rescue) rescue_if_needed() {
    if constexpr (IsRescued<Op>) return &rescue;
    return nullptr;
  }

 public:
  static constexpr ReduceLoops kLoops = {
      &fold_rows,           &fold_columns, &combine,          &store,
      vector_form_of<Op>(), &lift_line,    rescue_if_needed()};
};

}  // namespace monofold::detail::cpu
