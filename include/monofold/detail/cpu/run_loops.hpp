// Scalar loops for an operator that has plain runs (see core/plain_runs.hpp).
#pragma once

#include <monofold/core/plain_runs.hpp>
#include <monofold/detail/cpu/blocks.hpp>
#include <monofold/detail/plan/subtrees.hpp>

#include <cstring>

namespace monofold::detail::cpu {

// Each takes up to a block of elements of one sequence.
struct RunLoops {
  static constexpr int kRun = 16;

  // Gives a total for each run.
  void (*fold)(const Problem& problem, int64_t sequence, int64_t first, int count, void* totals);
  // `before` has the totals of the subtrees before the elements, by height and `stride` states
  // apart. It moves on past them.
  void (*scan)(const Problem& problem, int64_t sequence, int64_t first, int count, void* before,
               int stride);
};

template <HasPlainRuns Op>
class RunLoopsOf {
  using State = typename Op::State;
  using Input = typename Op::Input;
  using Output = typename Op::Output;

  static constexpr int kRun = RunLoops::kRun;
  using Run = Array<Input, kRun>;

  static Run run_of(const Input* inputs, int count) {
    Run run{};
    std::memcpy(&run, inputs, static_cast<std::size_t>(count) * sizeof(Input));
    return run;
  }

  [[gnu::noinline, gnu::flatten]] static State total_of(const Op& op, const Run& run, int count,
                                                        int64_t position) {
    return op.fold_run(run, count, position);
  }

  static void fold(const Problem& problem, int64_t sequence, int64_t first, int count,
                   void* totals) {
    Input buffer[kBlock];
    const Input* inputs = read_block(Line::along(problem, sequence), first, count, buffer);
    for (int done = 0; done < count; done += kRun) {
      const int length = min(count - done, kRun);
      static_cast<State*>(totals)[done / kRun] =
          total_of(problem.arrays.parameters.as<Op>(), run_of(inputs + done, length), length,
                   problem.arrays.layout.first_index + first + done);
    }
  }

  // The elements of a run have the same siblings.
  template <bool Exclusive>
  [[gnu::noinline, gnu::flatten]] static Array<Output, kRun> scan_run(const Op& op, const Run& run,
                                                                      int64_t position,
                                                                      const State* before,
                                                                      int stride) {
    return scan_plain_run<Exclusive>(
        op, run, [&] { return run; }, position,
        [&](const auto& visit) {
          for_each_height(position, [&](int height) { visit(before[height * stride]); });
        });
  }

  static void scan(const Problem& problem, int64_t sequence, int64_t first, int count, void* totals,
                   int stride) {
    const Op& op = problem.arrays.parameters.as<Op>();
    const Line line = Line::along(problem, sequence);
    const int readable = count - (problem.exclusive && first + count == problem.length() ? 1 : 0);
    auto* before = static_cast<State*>(totals);
    Input buffer[kBlock];
    Output outputs[kBlock];
    const Input* inputs = read_block(line, first, readable, buffer);
    for (int done = 0, length = 0; done < count; done += length) {
      const int64_t position = problem.arrays.layout.first_index + first + done;
      int height = subtree_height(position, min(count - done, kRun));
      length = 1 << height;
      const Run run = run_of(inputs + done, min(length, readable - done));
      const auto results =
          (problem.exclusive ? scan_run<true> : scan_run<false>)(op, run, position, before, stride);
      std::memcpy(outputs + done, &results, static_cast<std::size_t>(length) * sizeof(Output));
      if (done + length > readable) break;
      State total = total_of(op, run, length, position);
      for (; position >> height & 1; ++height) total = op.combine(before[height * stride], total);
      before[height * stride] = total;
    }
    write_block(line, first, count, outputs);
  }

 public:
  static constexpr RunLoops kLoops = {&fold, &scan};
};

}  // namespace monofold::detail::cpu
