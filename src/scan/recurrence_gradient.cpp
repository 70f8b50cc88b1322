// The results' own memory holds the two scans, so nothing else of their size is needed.
#include <monofold/detail/scan/gate_steps.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/steps.hpp"
#include "rowwise/call.hpp"
#include "scan/function.hpp"

namespace monofold::detail {
namespace {

// Elements [first, first + count) along the axis, counted from the end if `reverse`, which also
// turns them round.
OutputView steps_of(const InputView& array, int axis, bool reverse, int64_t first, int64_t count) {
  Dims shape = array.shape();
  Dims strides = array.byte_strides();
  const int64_t start = count == 0 ? 0 : reverse ? shape[axis] - 1 - first : first;
  char* data = static_cast<char*>(const_cast<void*>(array.data())) + start * strides[axis];
  shape[axis] = count;
  strides[axis] *= reverse ? -1 : 1;
  return {data, array.dtype(), shape, strides};
}

}  // namespace

RecurrenceGradientFunction::RecurrenceGradientFunction(Arguments& in)
    : grad(in.array("grad")),
      b(in.array("b")),
      a(in.array("a")),
      initial(in.optional_array("initial")),
      axis(in.integer("axis")),
      reverse(in.flag()) {}

void RecurrenceGradientFunction::infer_shape(Results& results) const {
  check_shape("b", b, grad.shape());
  check_shape("a", a, grad.shape());
  results.shape = grad.shape();
  const AxisSet folded = uint64_t{1} << check_axis(axis, grad.rank());
  results.later_shapes = {grad.shape(), reduced_shape(grad.shape(), folded, false)};
}

void RecurrenceGradientFunction::infer_types(Results& results) const {
  check_dtype("grad", grad, DType::float32);
  check_dtype("b", b, DType::float32);
  check_dtype("a", a, DType::float32);
  check_dtype("initial", initial.value_or(a), DType::float32);
  results.add(kOutputs, {DType::float32, DType::float32, DType::float32});
}

void RecurrenceGradientFunction::run(const Device& device, Outputs out) const {
  // So no array is replaced by a dense copy.
  if (grad.rank() > kMaxAxes) throw ValueError("grad has too many axes");
  if (grad.size() == 0) return;
  const int along = check_axis(axis, grad.rank());
  const AxisSet folded = uint64_t{1} << along;
  const Dims& shape = grad.shape();
  const int64_t length = shape[along];
  const auto part = [&](const InputView& array, int64_t first, int64_t count) {
    return steps_of(array, along, reverse, first, count);
  };
  const InputView last(part(grad, length - 1, 1).data(), grad.dtype(), out[2].shape(),
                       reduced_shape(grad.byte_strides(), folded, false));
  linear_recurrence(device, a, b, axis, out[1], initial, {.exclusive = true, .reverse = reverse});
  linear_recurrence(device, part(a, 1, length - 1), part(grad, 0, length - 1), axis,
                    part(out[0], 0, length), last, {.reverse = true, .include_initial = true});

  const Target target(device);
  const Inspection inspection(target);
  uint64_t* has_lost = &inspection.findings()->bad_index;
  constexpr const char* kDefinition = "#include <monofold/detail/scan/gate_steps.hpp>\n";
  for_each(target, ceil_div(grad.size(), MultiplyStates::kEach),
           MultiplyStates{static_cast<float*>(out[0].data()), static_cast<float*>(out[1].data()),
                          grad.size(), has_lost},
           kDefinition);

  const auto repeated = [&](const InputView& states) {
    return broadcast_to(with_axes(states, shape, ~folded), shape);
  };
  const InputView inputs[] = {part(grad, 0, length),   part(b, 0, length),
                              part(a, 0, length),      repeated(initial.value_or(last)),
                              part(out[0], 0, length), part(out[1], 0, length)};
  DenseCopies copies(target);
  const Problem problem = make_problem(Family::reduce, {0, false, FinishGates::kOfInitial, 1},
                                       inputs, folded, out.last(1), copies);
  FinishGates step{problem.arrays.layout, {}, initial.has_value(), has_lost};
  std::copy_n(problem.arrays.operands, FinishGates::kOperands, step.operands.items);
  for_each(target, problem.sequences(), step, kDefinition);
}

}  // namespace monofold::detail
