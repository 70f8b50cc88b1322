#include <monofold/error.hpp>
#include <monofold/ops/linear_recurrence_from.hpp>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "scan/function.hpp"

namespace monofold {
namespace detail {
namespace {

// The initial states, repeated along the axis.
InputView along_axis(const InputView& initial, const Dims& shape, int axis) {
  const Dims others = reduced_shape(shape, uint64_t{1} << axis, false);
  if (!broadcasts_to(initial.shape(), others)) {
    throw ValueError(join("initial has shape ", initial.shape(), ", which does not broadcast to ",
                          others, ", the shape without the axis"));
  }
  const InputView stretched = broadcast_to(initial, others);
  Dims strides;
  for (int i = 0; i < shape.size(); ++i) {
    strides.push_back(i == axis ? 0 : stretched.byte_strides()[i < axis ? i : i - 1]);
  }
  return {initial.data(), initial.dtype(), shape, strides};
}

// Where an exclusive scan starts.
OutputView first_slice(const OutputView& out, int axis, bool reverse) {
  Dims shape = out.shape();
  const int64_t skipped = reverse ? (shape[axis] - 1) * out.byte_strides()[axis] : 0;
  shape[axis] = 1;
  return {static_cast<char*>(out.data()) + skipped, out.dtype(), shape, out.byte_strides()};
}

}  // namespace

ArrayOrNumber read_promoting(Arguments& in, const char* name, DType& type) {
  const WeaklyTyped given = in.array_or_number(name);
  if (given.type) type = promote(type, *given.type);
  if (!given.value.is_number()) return given.value;
  const InputView number = given.value.view();
  const bool is_exact = !is_float(type) && !is_complex(type);
  if (is_complex(number.dtype())) {
    type = promote(type, is_exact ? DType::complex128 : DType::complex64);
  } else if (!is_exact && !is_float(number.dtype())) {
    return complex_of(number).real;
  } else if (is_exact && is_float(number.dtype())) {
    if (given.is_long_integer) throw ValueError(join(name, " does not fit in 64 bits"));
    type = DType::float64;
  }
  return given.value;
}

RecurrenceFunction::RecurrenceFunction(Arguments& in)
    : b(in.array("b")),
      type(b.dtype()),
      a(read_promoting(in, "a", type)),
      initial(in.skip_none() ? std::nullopt : std::optional(read_promoting(in, "initial", type))),
      chosen(in.dtype()),
      shape(broadcast_shape(std::array{a.view(), b}, ops::linear_recurrence::kInputNames)),
      axis(in.skip_none() ? only_axis(shape) : in.integer("axis")),
      options(in.scan_options()) {}

void RecurrenceFunction::infer_shape(Results& results) const {
  results.shape = scanned_shape(shape, axis, options);
  if (initial) along_axis(initial->view(), shape, check_axis(axis, shape.size()));
}

void RecurrenceFunction::infer_types(Results& results) const {
  const Op op = kName;
  results.add({&op, 1}, type, chosen);
}

}  // namespace detail

void linear_recurrence(const Device& device, const ArrayOrNumber& a, const InputView& b,
                       int64_t axis, const OutputView& out,
                       const std::optional<ArrayOrNumber>& initial, const ScanOptions& options) {
  using namespace detail;
  const Target target(device, Target::MayStream{});
  Op op = "linear_recurrence";
  std::vector<InputView> arrays{a.view(), b};
  std::bitset<kMaxInputs> numbers(a.is_number() ? 1 : 0);
  if (!initial) {
    return CheckedScan(target, {&op, 1}, {arrays, numbers}, axis, {&out, 1}, options).run(target);
  }

  const Dims shape = broadcast_shape(arrays, ops::linear_recurrence::kInputNames);
  const int along = check_axis(axis, shape.size());
  check_disjoint("out", out, "initial", initial->view());
  arrays.push_back(along_axis(initial->view(), shape, along));
  numbers[2] = initial->is_number();
  op = Builtin::case_of_op(op, ops::linear_recurrence_from::kCase);
  const CheckedScan whole(target, {&op, 1}, {arrays, numbers}, axis, {&out, 1}, options);
  if (!whole.problem.exclusive || out.size() == 0) return whole.run(target);

  // The state before any element is the initial one. A sum of one element copies it there.
  const Op copy = "sum";
  const OutputView start = first_slice(out, along, options.reverse);
  const InputView states = along_axis(initial->view(), start.shape(), along);
  const CheckedScan first(target, {&copy, 1}, {{&states, 1}, numbers >> 2, "initial"}, axis,
                          {&start, 1}, {});
  whole.run(target);
  first.run(target);
}

}  // namespace monofold
