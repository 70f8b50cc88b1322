#include "scan/cuda.hpp"

#include <monofold/detail/plan/subtrees.hpp>
#include <monofold/detail/scan/tiles_plan.hpp>

#include <cstring>
#include <utility>

#include "runtime/cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

KernelSource source_for(const OperatorSource& op, const Problem& problem, const ScanRowsPlan& plan,
                        bool chunked) {
  return {"scan/rows",       op.definition,
          "ScanRows",        job_type(op, problem, plan.accesses),
          plan.warps,        plan.run,
          plan.runs,         chunked,
          problem.exclusive, plan.resident_blocks};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem, const ScanTilesPlan& plan,
                        bool continued) {
  return {"scan/tiles",
          op.definition,
          "ScanTiles",
          job_type(op, problem, plan.accesses),
          Enumerator(kScanScopeNames, plan.scope),
          plan.run,
          plan.runs,
          plan.batch,
          plan.staged,
          plan.packed,
          Enumerator(kStagingNames, plan.staging),
          plan.nested,
          problem.exclusive,
          continued};
}

}  // namespace

void scan(const Queue& queue, const OperatorSource& op, Problem problem) {
  for (int i = 0; i < problem.op.inputs; ++i) {
    if (!problem.constant[i]) continue;
    std::memcpy(problem.arrays.parameters.bytes + Parameters::constant_at(i),
                problem.arrays.operands[i].data, static_cast<std::size_t>(problem.element_size(i)));
  }
  order_by_output(problem);
  const GpuFacts& gpu = queue.facts();
  const auto general_plan = [&] { return ScanTilePlanner(problem, gpu, tuning()).plan_general(); };
  const auto general = [&] { return std::vector{source_for(op, problem, general_plan(), false)}; };
  const auto try_plan = [&](const auto& plan) {
    return try_run(queue, {queue, problem, std::cref(general)},
                   source_for(op, problem, plan, false), problem, plan);
  };
  const auto tiles = ScanTilePlanner(problem, gpu, tuning()).plan();
  if (tiles ? try_plan(*tiles) : try_plan(plan_scan_rows(problem, false, gpu, tuning()))) return;
  run(queue, general().front(), problem, general_plan());
}

int64_t continue_scan(const Queue& queue, const OperatorSource& op, const Problem& problem,
                      SubtreeTable& table) {
  const GpuFacts& gpu = queue.facts();
  const int64_t position = problem.arrays.layout.first_index;
  // The kernel for tiles takes only a subtree. Small ones are not worth a launch each, and go
  // together to the kernel for rows, however they lie.
  int64_t length = problem.length();
  if (problem.sequences() > 1 && ScanTilePlanner(problem, gpu, tuning()).plan()) {
    const int height = subtree_height(position, length);
    const int64_t least = floor_pow2(tuning().summary_scanned_subtree / problem.sequences());
    Problem subtree = problem.slice(0, int64_t{1} << height);
    subtree.op.plain_run_bytes = 0;  // the carry needs whole states
    if (subtree.length() < least) {
      length = min(length, round_up(position + 1, least) - position);
    } else if (auto plan = ScanTilePlanner(subtree, gpu, tuning()).plan()) {
      plan->tiling.carry = table.lefts;
      plan->tiling.closed_height = height + count_trailing_ones(position >> height);
      run(queue, source_for(op, subtree, *plan, true), subtree, *plan);
      return subtree.length();
    }
  }
  const Problem part = problem.slice(0, length);
  ScanRowsPlan plan = plan_scan_rows(part, true, gpu, tuning());
  plan.tiling.carry_in = table.lefts;
  plan.tiling.carry_out = table.rights;
  run(queue, source_for(op, part, plan, true), part, plan);
  std::swap(table.lefts, table.rights);
  return length;
}

}  // namespace monofold::detail::gpu
