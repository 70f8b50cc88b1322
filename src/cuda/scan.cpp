#include "cuda/scan.hpp"

#include <monofold/plan/scan_tiles_plan.hpp>

#include <cstring>

#include "cuda/job.hpp"

namespace monofold::detail::gpu {
namespace {

constexpr const char* kScannerNames[] = {"Scanner::run", "Scanner::thread", "Scanner::block",
                                         "Scanner::grid"};
constexpr const char* kStagingNames[] = {"Staging::span", "Staging::swizzled", "Staging::lines"};

KernelSource source_for(const OperatorSource& op, const Problem& problem, const ScanRowsPlan& plan,
                        bool chunked) {
  return {"scan_rows",       op.definition,
          "ScanRows",        job_type(op, problem, plan.accesses),
          plan.warps,        plan.run,
          plan.runs,         chunked,
          problem.exclusive, plan.resident_blocks};
}

KernelSource source_for(const OperatorSource& op, const Problem& problem,
                        const ScanTilesPlan& plan) {
  return {"scan_tiles",
          op.definition,
          "ScanTiles",
          job_type(op, problem, plan.accesses),
          Enumerator(kScannerNames, plan.scanner),
          plan.run,
          plan.runs,
          plan.batch,
          plan.staged,
          Enumerator(kStagingNames, plan.staging),
          plan.nested,
          problem.exclusive};
}

}  // namespace

void scan(const Queue& queue, const OperatorSource& op, Problem problem) {
  for (int i = 0; i < problem.op.inputs; ++i) {
    if (!problem.constant[i]) continue;
    std::memcpy(problem.arrays.parameters.bytes + Parameters::constant_at(i),
                problem.arrays.operands[i].data, static_cast<std::size_t>(problem.element_size(i)));
  }
  const GpuFacts& gpu = queue.context().facts;
  if (const auto plan = ScanTilePlanner(problem, gpu, tuning()).plan()) {
    return run(queue, source_for(op, problem, *plan), problem, *plan);
  }
  const ScanRowsPlan plan = plan_scan_rows(problem, false, gpu, tuning());
  run(queue, source_for(op, problem, plan, false), problem, plan);
}

void scan_chunk(const Queue& queue, const OperatorSource& op, const Problem& problem,
                ScanCarry& carry) {
  ScanRowsPlan plan = plan_scan_rows(problem, true, queue.context().facts, tuning());
  carry.advance(queue, [&](const void* current, void* next) {
    plan.tiling.carry_in = current;
    plan.tiling.carry_out = next;
    run(queue, source_for(op, problem, plan, true), problem, plan);
  });
}

}  // namespace monofold::detail::gpu
