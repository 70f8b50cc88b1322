// Scans on the CPU. The range is cut into subtrees; one pass finds their totals, and so each one's
// left siblings, and a second pass scans them independently.
#pragma once

#include <monofold/cpu/fold.hpp>
#include <monofold/device.hpp>

#include <vector>

namespace monofold::detail::cpu {

// The scan of 2^k states by themselves.
template <class Op>
void scan_subtree(const Op& op, typename Op::State* states, int count) {
  if constexpr (AnyOrder<Op>) {
    for (int i = 1; i < count; ++i) states[i] = op.combine(states[i - 1], states[i]);
  } else {
    // Constant widths let the compiler vectorise each level.
    for_each_index<floor_log2(kBlock)>([&]<int Level>(Index<Level>) {
      constexpr int kWidth = 1 << Level;
      for (int right = kWidth; right < count; right += 2 * kWidth) {
        const auto sibling = states[right - 1];
        for (int i = 0; i < kWidth; ++i) states[right + i] = op.combine(sibling, states[right + i]);
      }
    });
  }
}

// Scans from the end of `before` up to position `end`, and appends those elements to it.
template <class Op>
void scan_range(const Problem& problem, const Blocks<Op>& blocks, Subtrees<Op>& before,
                int64_t end) {
  using State = typename Op::State;
  const Op& op = problem.arrays.parameters.as<Op>();
  const Line line = Line::along(problem, 0);
  typename Op::Input buffer[kBlock];
  State states[kBlock];
  typename Op::Output outputs[kBlock];

  while (before.count < end) {
    const int64_t position = before.count;
    const int64_t first = position - problem.arrays.layout.first_index;
    const int height = subtree_height(position, min<int64_t>(end - position, kBlock));
    const int count = 1 << height;
    const auto* inputs = blocks.read(line, first, count, buffer);
    for (int i = 0; i < count; ++i) states[i] = lift(op, inputs[i], position + i);
    scan_subtree(op, states, count);
    const State total = states[count - 1];

    const auto take_in = [&](State sibling) {
      for (int i = 0; i < count; ++i) states[i] = op.combine(sibling, states[i]);
    };
    if constexpr (AnyOrder<Op>) {
      State prefix = op.identity();
      before.for_each([&](State sibling) { prefix = op.combine(sibling, prefix); });
      take_in(prefix);
    } else {
      before.for_each(take_in);
    }
    for (int i = 0; i < count; ++i) outputs[i] = finish(op, states[i], position + i + 1);
    blocks.write(line, first, count, outputs);
    before.append(op, total, height);
  }
}

// Scans one sequence. `carry`, unless it is null, holds the totals of the subtrees before the
// sequence's first index, by height, and gets those before its end.
template <Operator Op>
void scan(const Problem& problem, void* carry) {
  constexpr int kWantedTasks = 256;
  const Op& op = problem.arrays.parameters.as<Op>();
  const Blocks<Op> blocks(problem);
  const int64_t begin = problem.arrays.layout.first_index;
  const int64_t end = begin + problem.length();
  Subtrees<Op> before{{}, begin};
  if (carry != nullptr) std::memcpy(before.by_height, carry, sizeof(before.by_height));

  if (problem.length() <= least_task_length() || get_num_threads() == 1) {
    parallel_for(1, [&](int64_t /*task*/) { scan_range(problem, blocks, before, end); });
  } else {
    struct Task {
      int64_t position;
      int height;
      typename Op::State total;
      Subtrees<Op> before;
    };
    const int64_t longest = max<int64_t>(least_task_length(), problem.length() / kWantedTasks);
    std::vector<Task> storage;
    for (int64_t position = begin; position < end;
         position += int64_t{1} << storage.back().height) {
      storage.push_back({position, subtree_height(position, min(end - position, longest)), {}, {}});
    }
    Task* tasks = storage.data();
    const auto count = static_cast<int64_t>(storage.size());

    parallel_for(count, [&](int64_t i) {
      tasks[i].total = fold_range(op, blocks, Line::along(problem, 0), tasks[i].position - begin,
                                  int64_t{1} << tasks[i].height, begin);
    });
    parallel_for(1, [&](int64_t /*task*/) {
      for (Task& task : storage) {
        task.before = before;
        before.append(op, task.total, task.height);
      }
    });
    parallel_for(count, [&](int64_t i) {
      scan_range(problem, blocks, tasks[i].before,
                 tasks[i].position + (int64_t{1} << tasks[i].height));
    });
  }
  if (carry != nullptr) std::memcpy(carry, before.by_height, sizeof(before.by_height));
}

}  // namespace monofold::detail::cpu
