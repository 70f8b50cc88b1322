// Segments, and the calls that take them.
#include <monofold/error.hpp>

#include <map>

#include "core/broadcast.hpp"
#include "functions.hpp"
#include "operators.hpp"
#include "plan_arrays.hpp"
#include "result_types.hpp"
#include "segments/call.hpp"
#include "segments/table.hpp"

namespace monofold::python {
namespace {

using detail::Task;

// An empty array of the call's library and device. Making one takes JAX longer than a small plan.
nb::object stand_in(const Call& call) {
  static auto& known = *new std::map<std::pair<const Library*, int>, nb::object>;
  nb::object& array = known[{&call.library(), call.gpu()}];
  if (!array.is_valid()) array = call.empty_array(DType::uint8);
  return array;
}

// Segments together with an array that names their library and device.
class OwningSegments {
 public:
  // `kind` is the name of that argument.
  OwningSegments(const nb::str& kind, nb::handle array, nb::handle num_segments, nb::handle size,
                 bool validate, nb::handle stream)
      : kind_(kind.c_str()),
        like_(nb::borrow(array)),
        segments_(build(array, num_segments, size, validate, stream)) {}

  const Segments& segments() const { return segments_; }

  // The outputs' shape. Offsets that do not span the values are checked again, now that those are
  // known, so that the error names the first that is wrong.
  Dims shape_for(const Call& call, std::string_view name, const Dims& shape, Task task) const {
    const std::optional<int64_t> size = segments_.size();
    if (kind_ == "offsets" && size && shape.size() > 0 && shape[0] != *size) {
      PlanArrays plan(call);
      const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
      table.storage.admit(plan.target(), name, "segments");
      const detail::gpu::Queue* queue = plan.target().queue();
      if (queue == nullptr ||
          (table.rows.on_gpu.is_complete && queue->capture().graph == nullptr)) {
        try {
          Segments::from_offsets(call.device(), offsets(call, plan), {.size = shape[0]});
        } catch (const ValueError& error) {
          throw ValueError(std::string(error.what()) + " along the first axis of " +
                           std::string(name));
        }
      }
    }
    return detail::segmented_shape(name, shape, segments_, task);
  }

  Dims shape_for(const OperatorCall& call, Task task) const {
    return shape_for(call.call(), call.input_names()[0],
                     detail::broadcast_shape(call.inputs(), call.input_names()), task);
  }

  // "offsets" or "ids", and a new array from which the same segments can be built.
  nb::tuple source() const {
    const Call call(kind_, like_, nb::none());
    PlanArrays plan(call);
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    table.storage.admit(plan.target(), kind_, "segments");
    if (!table.order)
      return nb::make_tuple("offsets", plan.deliver(offsets(call, plan), DType::int64));
    InputView ids = plan.rows_of_entries(offsets(call, plan), table.rows.entries);
    plan.undo(*table.order, {&ids, 1});
    return nb::make_tuple("ids", plan.deliver(ids, DType::int64));
  }

 private:
  Segments build(nb::handle array, nb::handle num_segments, nb::handle size, bool validate,
                 nb::handle stream) {
    const Call call(kind_, array, stream);
    // JAX deletes an array that is donated.
    if (!call.library().is_mutable()) like_ = stand_in(call);
    const InputView& source = call.input().view;
    SegmentOptions options{validate};
    if (!size.is_none()) options.size = parse_integer("size", size);
    const int64_t count = kind_ == "ids" ? parse_integer("num_segments", num_segments) : 0;
    const ReleasedGil released;
    if (kind_ == "ids") return Segments::from_ids(call.device(), source, count, options);
    if (kind_ == "lengths") return Segments::from_lengths(call.device(), source, options);
    return Segments::from_offsets(call.device(), source, options);
  }

  InputView offsets(const Call& call, PlanArrays& plan) const {
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    if (table.unplanned_offsets) return *table.unplanned_offsets;
    // All of no elements are true, which puts a 1 on the device. Each segment adds up its own.
    const OutputView one(plan.vector(DType::boolean, 1).data(), DType::boolean, {}, {});
    all(call.device(), plan.vector(DType::boolean, 0), all_axes, one);
    const InputView ones(one.data(), DType::boolean, {table.rows.entries}, {0});
    const OutputView lengths = plan.vector(DType::int64, table.count);
    segment_reduce(call.device(), "sum", ones, segments_, lengths);
    OutputView sums = plan.vector(DType::int64, table.count + 1);
    cumsum(call.device(), lengths, sums, {.include_initial = true});
    return sums;
  }

  std::string kind_;
  nb::object like_;
  Segments segments_;
};

std::vector<Number> parse_empty(nb::handle empty) {
  std::vector<Number> numbers;
  if (empty.is_none()) return numbers;
  if (!nb::isinstance<nb::tuple>(empty)) return {parse_number("empty", empty)};
  if (nb::len(empty) == 0) throw ValueError("empty is a tuple of no numbers");
  for (const nb::handle each : empty) numbers.push_back(parse_number("empty", each));
  return numbers;
}

nb::object reduce_segments(const OwningSegments& self, nb::handle op, nb::handle x,
                           nb::handle empty, nb::handle dtype, nb::handle out, nb::handle stream) {
  OperatorCall call(op, x, dtype, stream);
  const std::vector<Number> numbers = parse_empty(empty);
  const auto outputs = call.outputs(self.shape_for(call, Task::reduce), out);
  {
    const ReleasedGil released;
    segment_reduce(call.device(), call.ops(), call.inputs(), self.segments(), outputs, numbers);
  }
  return call.deliver();
}

nb::object scan_segments(const OwningSegments& self, nb::handle op, nb::handle x, bool exclusive,
                         bool reverse, bool include_initial, nb::handle dtype, nb::handle out,
                         nb::handle stream) {
  OperatorCall call(op, x, dtype, stream);
  const ScanOptions options{exclusive, reverse, include_initial};
  const auto outputs = call.outputs(self.shape_for(call, detail::task_of(options)), out);
  {
    const ReleasedGil released;
    segment_scan(call.device(), call.ops(), call.inputs(), self.segments(), outputs, options);
  }
  return call.deliver();
}

template <auto Normalize>
nb::object normalize_segments(const OwningSegments& self, nb::handle x, nb::handle dtype,
                              nb::handle out, nb::handle stream) {
  const Call call("x", x, stream);
  const InputView& input = call.input().view;
  const Output result =
      call.output("out", out, self.shape_for(call, "x", input.shape(), Task::softmax),
                  softmax_type(input.dtype(), dtype));
  {
    const ReleasedGil released;
    Normalize(call.device(), input, self.segments(), result.memory.view);
  }
  return call.deliver(result, out);
}

}  // namespace

void bind_segments(nb::module_& core) {
  const auto any = nb::arg().none();
  const auto flag = nb::arg();
  nb::class_<OwningSegments>(core, "Segments")
      .def(nb::init<const nb::str&, nb::handle, nb::handle, nb::handle, bool, nb::handle>(),
           nb::arg(), any, any, any, flag, any, kEntered)
      .def("reduce", &reduce_segments, any, any, any, any, any, any, kEntered)
      .def("scan", &scan_segments, any, any, flag, flag, flag, any, any, any, kEntered)
      .def("softmax", &normalize_segments<segment_softmax>, any, any, any, any, kEntered)
      .def("log_softmax", &normalize_segments<segment_log_softmax>, any, any, any, any, kEntered)
      .def("source", &OwningSegments::source, kEntered)
      .def_prop_ro("num_segments",
                   [](const OwningSegments& self) { return self.segments().num_segments(); })
      .def_prop_ro("size", [](const OwningSegments& self) -> nb::object {
        const auto size = self.segments().size();
        if (!size) return nb::none();
        return nb::int_(*size);
      });
}

}  // namespace monofold::python
