#include "reduce/subtrees.hpp"

#include "core/builtins.hpp"
#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "reduce/cpu.hpp"
#include "reduce/cuda.hpp"

namespace monofold::detail {

void sum_subtrees(const Target& target, const InputView& totals, const OutputView& out) {
  const TypedBuiltin& add = Builtin::of("sum").on(totals.dtype());
  DenseCopies copies(target);
  const Problem problem =
      make_problem(Family::reduce, add.facts, {&totals, 1}, 1, {&out, 1}, copies);
  if (target.queue() != nullptr) {
    gpu::reduce(*target.queue(), gpu::builtin_source("sum", totals.dtype()), problem);
  } else {
    const cpu::Reduction reduction{&problem, add.cpu};
    cpu::reduce({&reduction, 1});
  }
  copies.write_back();
}

}  // namespace monofold::detail
