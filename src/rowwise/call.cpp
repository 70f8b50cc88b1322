#include "rowwise/call.hpp"

#include <cstring>

#include "core/broadcast.hpp"
#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "reduce/subtrees.hpp"
#include "rowwise/cpu.hpp"
#include "rowwise/cuda.hpp"
#include "runtime/cpu/float_mode.hpp"
#include "softmax/form.hpp"

namespace monofold::detail {
namespace {

void finish_sum(const Target& target, const RowCall& call, DType working, const SubtreeSums& totals,
                std::size_t sum) {
  const OutputView& out = *call.sums[sum];
  const int64_t line = totals.pitch * size_of(working);
  Dims shape{totals.subtrees};
  Dims strides{line * std::ssize(call.sums)};
  for (const int64_t extent : out.shape()) shape.push_back(extent);
  for (const int64_t stride : dense_byte_strides(out.shape(), working, Order::row_major))
    strides.push_back(stride);
  const InputView lines(static_cast<char*>(totals.data) + sum * line, working, shape, strides);
  sum_subtrees(target, lines, out);
}

}  // namespace

void run_rows(const Target& target, const RowCall& call) {
  const DType working = working_type(call.cast);
  Storage storage(target, Storage::Life::call);
  SubtreeSums totals;
  if (call.out.size() > 0) {
    std::vector<InputView> inputs;
    inputs.reserve(call.inputs.size());
    for (const InputView& input : call.inputs)
      inputs.push_back(broadcast_to(input, call.out.shape()));
    // Sums go down the rows in C order.
    const Family family = call.sums.empty() ? Family::scan : Family::chunk_scan;
    const OperatorFacts facts{0, false, static_cast<int>(inputs.size()), 1};
    DenseCopies copies(target);
    RowProblem problem{make_problem(family, facts, inputs, call.folded, {&call.out, 1}, copies),
                       call.function, working};
    problem.cast[0] = call.cast;

    const cpu::StandardFloatMode float_mode;
    const auto both = [](double x) { return InBothPrecisions{x, static_cast<float>(x)}; };
    const RowParameters parameters{both(call.number), both(square_root(call.number)),
                                   both(1 / static_cast<double>(problem.length())),
                                   call.ignored.value_or(0), call.ignored.has_value()};
    std::memcpy(problem.arrays.parameters.bytes, &parameters, sizeof(parameters));
    const auto allocate = [&](int64_t bytes) {
      return storage.vector(target, DType::uint8, bytes).data();
    };
    totals = target.queue() != nullptr
                 ? gpu::run_rows(*target.queue(), problem, std::cref(allocate))
                 : cpu::run_rows(problem, std::cref(allocate));
    copies.write_back();
  }
  for (std::size_t sum = 0; sum < call.sums.size(); ++sum) {
    if (call.sums[sum] != nullptr && call.sums[sum]->size() > 0)
      finish_sum(target, call, working, totals, sum);
  }
}

Dims folded_shape(const Dims& shape, AxisSet folded) {
  return reduced_shape(shape, ~folded, false);
}

InputView with_axes(const InputView& array, const Dims& shape, AxisSet own) {
  Dims extents;
  Dims strides;
  // Its last axes are those, as in broadcasting.
  int next = array.rank() - folded_shape(shape, own).size();
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int from = own[static_cast<std::size_t>(axis)] ? next++ : -1;
    extents.push_back(from < 0 ? 1 : array.shape()[from]);
    strides.push_back(from < 0 ? 0 : array.byte_strides()[from]);
  }
  return {array.data(), array.dtype(), extents, strides};
}

void check_real_input(const Target& target, std::string_view name, const InputView& array,
                      const OutputView& out) {
  if (is_complex(array.dtype())) {
    throw TypeError(join(name, " has dtype ", array.dtype(), ", but must have a real type"));
  }
  target.check_reaches(name, array);
  check_disjoint("out", out, name, array);
}

}  // namespace monofold::detail
