// A segmented recurrence from initial states. Each is put beside its segment's first element.
#include <monofold/error.hpp>
#include <monofold/ops/linear_recurrence_from.hpp>

#include "core/message.hpp"
#include "scan/function.hpp"
#include "segments/checked_call.hpp"
#include "segments/dense_arrays.hpp"
#include "segments/move_rows.hpp"

namespace monofold {
namespace detail {
namespace {

void check_initial(const Dims& initial, const Dims& states) {
  if (broadcasts_to(initial, states)) return;
  throw ValueError(join("initial has shape ", initial, ", which does not broadcast to ", states,
                        ", the shape with one state for each segment"));
}

void clear_array(const Target& target, const OutputView& array) {
  const auto bytes = static_cast<std::size_t>(array.size() * size_of(array.dtype()));
  if (target.queue() != nullptr) return target.queue()->clear(array.data(), bytes);
  std::memset(array.data(), 0, bytes);
}

}  // namespace

SegmentRecurrenceFunction::SegmentRecurrenceFunction(Arguments& in)
    : a(in.array("a")),
      b(in.array("b")),
      type(promote(a.dtype(), b.dtype())),
      initial(read_promoting(in, "initial", type)),
      chosen(in.dtype()),
      shape(broadcast_shape(std::array{a, b}, ops::linear_recurrence::kInputNames)),
      axis(in.integer("axis")),
      segments(in.segments("a", extent_along(shape, axis))),
      options(in.scan_options()) {}

void SegmentRecurrenceFunction::infer_shape(Results& results) const {
  results.shape = segmented_shape("a", shape, axis, segments, task_of(options));
  check_initial(initial.view().shape(), segmented_shape("a", shape, axis, segments, Task::reduce));
}

void SegmentRecurrenceFunction::infer_types(Results& results) const {
  const Op op = "linear_recurrence";
  results.add({&op, 1}, type, chosen);
}

}  // namespace detail

void segment_recurrence(const Device& device, const InputView& a, const InputView& b,
                        const Segments& segments, const OutputView& out,
                        const ArrayOrNumber& initial, const ScanOptions& options) {
  using namespace detail;
  const Target target(device);
  const SegmentTable& table = SegmentTable::of(segments);
  const SegmentsArgument argument = argument_of(segments);
  const Dims shape = broadcast_shape(std::array{a, b}, ops::linear_recurrence::kInputNames);
  const Dims states_shape = segmented_shape("a", shape, segments.axis(), argument, Task::reduce);
  const int axis = check_axis(segments.axis(), shape.size());
  check_initial(initial.view().shape(), states_shape);
  if (!initial.is_number()) target.check_reaches("initial", initial.view());
  check_disjoint("out", out, "initial", initial.view());
  if (is_complex(initial.view().dtype()) && !is_complex(out.dtype()))
    throw TypeError(join("initial is complex, but out has dtype ", out.dtype()));

  Storage storage(target, Storage::Life::call);
  const OutputView beside = dense_array(target, storage, out.dtype(), shape);
  const Op op = Builtin::case_of_op("linear_recurrence", ops::linear_recurrence_from::kCase);
  const Task task = task_of(options);
  const CheckedSegmentCall call(target, {task, axis, options.reverse}, {&op, 1},
                                std::array<InputView, 3>{a, b, beside}, argument, {&out, 1});
  if (out.size() == 0) return;

  ArrayOrNumber states = initial;
  if (!initial.is_number()) {
    const InputView cast = dense_copy(device, target, storage, initial.view(), out.dtype());
    states = with_axis_first(broadcast_to(cast, states_shape), axis);
  }
  const OutputView firsts = storage.vector(target, DType::int64, table.count);
  const OutputView initials = storage.vector(target, DType::int64, table.count);
  const OutputView marks = storage.vector(target, DType::uint8, shape[axis]);
  auto* starts = static_cast<uint8_t*>(marks.data());
  clear_array(target, marks);
  clear_array(target, beside);
  for_each(target, table.count,
           FindStarts{table.offsets(), shape[axis],
                      table.order ? Positions{integers_of(*table.order)} : Positions{},
                      options.reverse, static_cast<int64_t*>(firsts.data()), starts,
                      static_cast<int64_t*>(initials.data())});
  put_rows(target, states, firsts, with_axis_first(beside, axis));
  call.run(table, starts);
  // The state before any element is the initial one.
  if (task != Task::scan)
    put_rows(target, states, task == Task::longer_scan ? initials : firsts, call.outputs[0]);
}

}  // namespace monofold
