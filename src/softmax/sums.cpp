#include "softmax/sums.hpp"

#include <monofold/ops/parts/softmax.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "softmax/cpu.hpp"
#include "softmax/cuda.hpp"

namespace monofold::detail {
namespace {

OutputView new_sums(const Target& target, Storage& storage, const Dims& shape, DType dtype) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return {storage.vector(target, dtype, count).data(), dtype, shape,
          dense_byte_strides(shape, dtype, Order::row_major)};
}

}  // namespace

RowSums::RowSums(const Target& target, Storage& storage, const Dims& shape, DType cast)
    : largest(new_sums(target, storage, shape, working_type(cast))),
      rest(new_sums(target, storage, shape, working_type(cast))) {}

void sum_exponentials(const Target& target, const InputView& logits, AxisSet folded, DType cast,
                      const RowSums& sums) {
  const OperatorFacts op = cast == DType::float64 ? kFactsOf<Unfinished<LogSumExp<double>>>
                                                  : kFactsOf<Unfinished<LogSumExp<float>>>;
  const OutputView outputs[] = {sums.largest, sums.rest};
  DenseCopies copies(target);
  Problem problem = make_problem(Family::reduce, op, {&logits, 1}, folded, outputs, copies);
  problem.cast[0] = cast;
  target.queue() != nullptr ? gpu::sum_exponentials(*target.queue(), problem)
                            : cpu::sum_exponentials(problem);
  copies.write_back();
}

}  // namespace monofold::detail
