#include "scan/recurrence_gradient.hpp"

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "rowwise/call.hpp"
#include "scan/function.hpp"

namespace monofold::detail {
namespace {

// The first steps along the axis, counted from the end if `reverse`, which also turns them round.
InputView steps_of(const InputView& array, int axis, bool reverse, int64_t count) {
  Dims shape = array.shape();
  Dims strides = array.byte_strides();
  const char* data = static_cast<const char*>(array.data());
  if (reverse) data += (shape[axis] - 1) * strides[axis], strides[axis] *= -1;
  shape[axis] = count;
  return {data, array.dtype(), shape, strides};
}

}  // namespace

RecurrenceGradientFunction::RecurrenceGradientFunction(Arguments& in)
    : grad(in.array("grad")),
      b(in.optional_array("b")),
      a(in.array("a")),
      initial(in.optional_array("initial")),
      axis(in.integer("axis")),
      reverse(in.flag()),
      starts_with_initial(in.flag()) {}

void RecurrenceGradientFunction::infer_shape(Results& results) const {
  const int along = check_axis(axis, a.rank());
  Dims of_results = a.shape();
  if (starts_with_initial && grad.shape() != of_results) ++of_results[along];
  check_shape("grad", grad, of_results);
  check_shape("b", b.value_or(a), a.shape());
  results.shape = a.shape();
  results.later_shapes = {b ? a.shape() : Dims{0},
                          reduced_shape(a.shape(), uint64_t{1} << along, false)};
}

void RecurrenceGradientFunction::infer_types(Results& results) const {
  if (!is_float(a.dtype()) || a.dtype() == DType::float64)
    throw TypeError("a must be float16, bfloat16 or float32");
  check_dtype("grad", grad, a.dtype());
  check_dtype("b", b.value_or(a), a.dtype());
  if (initial) check_dtype("initial", *initial, DType::float32);
  results.add(kOutputs, {a.dtype(), a.dtype(), DType::float32});
}

void RecurrenceGradientFunction::run(const Device& device, Outputs out) const {
  const int along = check_axis(axis, a.rank());
  const AxisSet folded = uint64_t{1} << along;
  const Dims& shape = a.shape();
  // So no array is replaced by a dense copy.
  if (a.rank() > kMaxAxes) throw ValueError("a has too many axes");
  if (shape[along] == 0 || shape[along] > kLongestGradient)
    throw ValueError(join("a must have from 1 to ", kLongestGradient, " steps"));
  if (a.size() == 0) return;
  const Target target(device);
  const InputView& start = initial ? *initial : InputView(out[2]);
  for (const auto& [name, array] :
       {std::pair{"grad", grad}, {"b", b.value_or(a)}, {"a", a}, {"initial", start}}) {
    check_real_input(target, name, array, out[0]);
  }
  const auto steps = [&](const InputView& x) { return steps_of(x, along, reverse, shape[along]); };
  const InputView inputs[] = {steps(grad),   steps(b.value_or(a)),
                              steps(a),      broadcast_to(with_axes(start, shape, ~folded), shape),
                              steps(out[0]), steps(out[b ? 1 : 0])};
  DenseCopies copies(target);
  const Problem problem = make_problem(Family::reduce, {0, false, std::size(inputs), 1}, inputs,
                                       folded, out.last(1), copies);
  RecurrenceGradientCall call{problem.arrays.layout,
                              {},
                              starts_with_initial ? 1 : 0,
                              static_cast<int>(grad.shape()[along]),
                              b.has_value(),
                              initial.has_value()};
  std::copy_n(problem.arrays.operands, call.kOperands, call.operands.items);
  // A problem keeps no stride for an axis of one step, and there may be two results.
  call.operands[call.kGrad].folded_strides[0] = inputs[call.kGrad].byte_strides()[along];
  target.queue() != nullptr ? gpu::recurrence_gradient(*target.queue(), call, a.dtype())
                            : cpu::recurrence_gradient(call, a.dtype());
}

}  // namespace monofold::detail
