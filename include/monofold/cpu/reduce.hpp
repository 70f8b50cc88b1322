// Reductions on the CPU. A task takes a batch of neighbouring sequences, or a part of each of them
// whose length is a power of two, and therefore a subtree.
#pragma once

#include <monofold/cpu/fold.hpp>

#include <vector>

namespace monofold::detail::cpu {

template <class Op>
class Reduction {
  using State = typename Op::State;
  using Input = typename Op::Input;

 public:
  explicit Reduction(const Problem& problem)
      : problem_(problem),
        op_(problem.arrays.parameters.as<Op>()),
        blocks_(problem),
        in_columns_(problem.lies_in_columns() && problem.sequences() >= kMinColumns) {}

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int64_t length = max<int64_t>(problem_.length(), 1);
    const int64_t task_length = least_task_length();
    const int64_t batch = in_columns_ ? min<int64_t>(sequences, kBlock) : 1;
    const int64_t batches = ceil_div(sequences, batch);
    const int64_t wanted_parts = ceil_div<int64_t>(kWantedTasks, batches);
    const int64_t part_length = ceil_pow2(max(task_length / batch, ceil_div(length, wanted_parts)));

    if (part_length >= length) {
      const int64_t each = round_up(ceil_div(task_length, length), batch);
      parallel_for(ceil_div(sequences, each), [&](int64_t task) {
        store(task * each, min(sequences, (task + 1) * each),
              [&](int64_t first, int count, State* states) {
                fold(first, count, 0, problem_.length(), states);
              });
      });
      return;
    }

    const int64_t parts = ceil_div(length, part_length);
    std::vector<State> totals(static_cast<std::size_t>(parts * sequences));
    parallel_for(batches * parts, [&](int64_t task) {
      const int64_t part = task / batches;
      const int64_t first = task % batches * batch;
      fold(first, static_cast<int>(min(batch, sequences - first)), part * part_length,
           min(part_length, length - part * part_length), totals.data() + part * sequences + first);
    });
    parallel_for(1, [&](int64_t /*task*/) {
      store(0, sequences, [&](int64_t first, int count, State* states) {
        for (int i = 0; i < count; ++i) {
          const State* column = totals.data() + first + i;
          states[i] = fold_in_turn<kMaxHeight>(
              op_, parts, [&](int64_t part) { return column[part * sequences]; });
        }
      });
    });
  }

 private:
  // Fewer columns than this are faster one at a time.
  static constexpr int kMinColumns = 8;
  // Enough to keep any number of threads evenly busy.
  static constexpr int kWantedTasks = 256;

  // Writes the results of sequences [first, end), whose states fill(first, count, states) gives.
  template <class Fill>
  void store(int64_t first, int64_t end, const Fill& fill) const {
    State states[kBlock];
    typename Op::Output outputs[kBlock];
    for (; first < end; first += kBlock) {
      const auto count = static_cast<int>(min<int64_t>(kBlock, end - first));
      fill(first, count, states);
      for (int i = 0; i < count; ++i) outputs[i] = finish(op_, states[i], problem_.length());
      blocks_.write(Line::across(problem_, 0), first, count, outputs);
    }
  }

  // Folds `length` elements from `start` on, in each of `count` sequences from `first` on.
  void fold(int64_t first, int count, int64_t start, int64_t length, State* states) const {
    if (length == 0) {
      for (int i = 0; i < count; ++i) states[i] = op_.identity();
    } else if (in_columns_) {
      fold_columns(first, count, start, length, states);
    } else {
      for (int i = 0; i < count; ++i) {
        states[i] = fold_range(op_, blocks_, Line::along(problem_, first + i), start, length,
                               problem_.arrays.layout.first_index);
      }
    }
  }

  void fold_columns(int64_t first, int count, int64_t start, int64_t length, State* states) const {
    if (length <= kColumnRun) {
      return fold_column_runs(first, count, start, static_cast<int>(length), states);
    }
    const int64_t left = floor_pow2(length - 1);
    State later[kBlock];
    fold_columns(first, count, start, left, states);
    fold_columns(first, count, start + left, length - left, later);
    for (int i = 0; i < count; ++i) states[i] = op_.combine(states[i], later[i]);
  }

  static constexpr int kColumnRun = 8;

  // Not inlined, so that its buffers stay out of the recursion's frames.
  [[gnu::noinline]] void fold_column_runs(int64_t first, int count, int64_t start, int length,
                                          State* __restrict states) const {
    Input buffers[kColumnRun][kBlock];
    const Input* rows[kColumnRun];
    for (int k = 0; k < kColumnRun; ++k) {
      rows[k] = k < length
                    ? blocks_.read(Line::across(problem_, start + k), first, count, buffers[k])
                    : rows[0];
    }
    const int64_t index = problem_.arrays.layout.first_index + start;
    const auto fold_all = [&](int run_length) {
      for (int i = 0; i < count; ++i) {
        Array<Input, kColumnRun> run;
        for (int k = 0; k < kColumnRun; ++k) run[k] = rows[k][i];
        states[i] = fold_run(op_, run, run_length, index);
      }
    };
    length == kColumnRun ? fold_all(kColumnRun) : fold_all(length);
  }

  const Problem& problem_;
  const Op& op_;
  Blocks<Op> blocks_;
  bool in_columns_;
};

// There is at least one sequence.
template <Operator Op>
void reduce(const Problem& problem) {
  Reduction<Op>(problem).run();
}

}  // namespace monofold::detail::cpu
