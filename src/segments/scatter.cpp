#include <monofold/error.hpp>
#include <monofold/scatter.hpp>

#include "core/message.hpp"
#include "segments/checked_call.hpp"
#include "segments/dense_arrays.hpp"
#include "segments/move_rows.hpp"

namespace monofold {
namespace detail {
namespace {

void refuse_capture_if_checked(const Target& target, const IdOptions& options) {
  if (options.validate && target.queue() != nullptr)
    target.queue()->refuse_capture("a call with validate, which waits for the check of ids,");
}

// Whether the elements can be sorted in place of their positions, and so be read in order.
bool travels_with_ids(const CheckedSegmentCall& call) {
  const InputView& x = call.inputs[0];
  for (int member = 0; member < call.fusion.size(); ++member) {
    const Builtin& op = call.fusion[member].builtin();
    if (op.gives_index || op.user != nullptr) return false;
  }
  return call.inputs.size() == 1 && x.size() == x.shape()[0] && size_of(x.dtype()) <= 8;
}

Dims scattered_shape(const Operands& x, const InputView& ids, int64_t size, int64_t axis) {
  if (size < 0 || size > kMaxEntries)
    throw ValueError(join("size is ", size, ", but must be from 0 to 2^38"));
  if (ids.rank() != 1) throw ValueError(join("ids must be a vector, but has shape ", ids.shape()));
  const Dims shape = x.shape();
  if (const auto extent = extent_along(shape, axis); extent && *extent != ids.size()) {
    throw ValueError(join(x.names[0], " has shape ", shape, ", but there are ", ids.size(),
                          " ids for its axis ", axis));
  }
  return segmented_shape(x.names[0], shape, axis, {size}, Task::reduce);
}

Dims taken_shape(const Dims& x, const Dims& ids, int64_t axis) {
  if (x.size() == 0) throw ValueError("x has no axis to take from");
  const int along = check_axis(axis, x.size());
  Dims shape(std::span(x.begin(), x.begin() + along));
  for (const int64_t extent : ids) shape.push_back(extent);
  for (int i = along + 1; i < x.size(); ++i) shape.push_back(x[i]);
  return shape;
}

// A message counts their positions in C order.
void check_ids(const Device& device, const Target& target, const InputView& ids,
               const IdRange& range, int axis) {
  const Dims strides = dense_byte_strides(ids.shape(), ids.dtype(), Order::row_major);
  Storage working(target, Storage::Life::call);
  InputView flat = ids;
  if (ids.rank() != 1) {
    if (ids.byte_strides() != strides) flat = dense_copy(device, target, working, ids, ids.dtype());
    flat = {flat.data(), ids.dtype(), {ids.size()}, {size_of(ids.dtype())}};
  }
  check_indices(target, ids.rank() == 1 ? "ids" : "ids.flat", flat, range,
                join("x has ", range.count, " elements along axis ", axis));
}

}  // namespace

void ScatterReduceFunction::infer_shape(Results& results) const {
  results.shape = scattered_shape(x, ids, size, options.axis);
  results.length = ids.size();
}

void ScatterReduceFunction::infer_types(Results& results) const {
  check_integer_type("ids", ids);
  infer_reduced_types(x, empty, results);
}

void TakeFunction::infer_shape(Results& results) const {
  results.shape = taken_shape(x.shape(), ids.shape(), options.axis);
}

void TakeFunction::infer_types(Results& results) const {
  check_integer_type("ids", ids);
  results.add(x.dtype());
}

}  // namespace detail

void scatter_reduce(const Device& device, std::span<const Op> ops,
                    std::span<const InputView> inputs, const InputView& ids,
                    std::span<const OutputView> outputs, const IdOptions& options,
                    std::span<const Number> empty) {
  using namespace detail;
  const Target target(device);
  refuse_capture_if_checked(target, options);
  check_integer_type("ids", ids);
  check_vector(target, "ids", ids);
  const int64_t size =
      outputs.empty() ? 0 : extent_along(outputs[0].shape(), options.axis).value_or(0);
  check_row_limit(ids.size(), size);
  CheckedSegmentCall call(target, {Task::reduce, options.axis, false, empty}, ops, inputs,
                          {size, ids.size()}, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    check_disjoint(call.fusion.output_name(i), outputs[i], "ids", ids);

  SegmentTable table(target, Storage::Life::call);
  const IdRange range = range_of_ids(ids, size, options.ignore);
  if (InputView& x = call.inputs[0]; travels_with_ids(call)) {
    const InputView items(x.data(), x.dtype(), {ids.size()}, {x.byte_strides()[0]});
    const InputView sorted = plan_ids(target, table, ids, range, options.validate, false, &items);
    x = {sorted.data(), x.dtype(), x.shape(),
         dense_byte_strides(x.shape(), x.dtype(), Order::column_major)};
  } else {
    table.order = plan_ids(target, table, ids, range, options.validate, false, nullptr);
  }
  call.run(table);
}

void take(const Device& device, const InputView& x, const InputView& ids, const OutputView& out,
          const IdOptions& options) {
  using namespace detail;
  const Target target(device);
  refuse_capture_if_checked(target, options);
  check_integer_type("ids", ids);
  check_dtype("out", out, x.dtype());
  check_shape("out", out, taken_shape(x.shape(), ids.shape(), options.axis));
  check_distinct_elements("out", out);
  check_aligned("ids", ids);
  for (const auto& [name, input] : {std::pair("x", &x), std::pair("ids", &ids)}) {
    target.check_reaches(name, *input);
    check_disjoint("out", out, name, *input);
  }
  target.check_reaches("out", out);
  const int axis = check_axis(options.axis, x.rank());
  const IdRange range = range_of_ids(ids, x.shape()[axis], options.ignore);
  if (options.validate) check_ids(device, target, ids, range, axis);
  take_rows(target, x, axis, ids, range, out);
}

}  // namespace monofold
