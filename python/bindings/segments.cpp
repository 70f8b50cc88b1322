// Segments, as a class and as an argument.
#include <monofold/error.hpp>

#include <map>

#include "parts.hpp"
#include "plan_arrays.hpp"
#include "reader.hpp"
#include "segments/function.hpp"
#include "segments/table.hpp"
#include "shared_plans.hpp"

namespace monofold::python {
namespace {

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

  // Offsets that do not span the values are checked again, now that those are known, so that the
  // error names the first that is wrong.
  void check_offsets(const Call& call, const char* name, const Dims& shape) const {
    const std::optional<int64_t> size = segments_.size();
    if (!size || shape.size() == 0 || shape[0] == *size || kind_ != "offsets") return;
    PlanArrays plan(call);
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    table.storage.admit(plan.target(), name, "segments");
    const detail::gpu::Queue* queue = plan.target().queue();
    if (queue != nullptr && (!table.rows.on_gpu.is_complete || queue->capture().graph != nullptr))
      return;
    try {
      Segments::from_offsets(call.device(), offsets(call, plan), {.size = shape[0]});
    } catch (const ValueError& error) {
      throw ValueError(std::string(error.what()) + " along the first axis of " + name);
    }
  }

  SharedPlan* share(int64_t key) const {
    return new SharedPlan(key, library_of(like_).gpu_of(kind_, like_), segments_);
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

}  // namespace

// Takes the class below, or a monofold.Segments. Inference reads only what that says of itself.
detail::SegmentsArgument Reader::segments(const char* divided, const Dims& shape) {
  const nb::handle value = *next_++;
  if (!has_shapes_) return {};
  if (!is_call_) {
    const nb::object size = value.attr("size");
    return {parse_integer("num_segments", value.attr("num_segments")),
            size.is_none() ? std::nullopt : std::optional(parse_integer("size", size)),
            nb::cast<bool>(value.attr("has_ids"))};
  }
  static const nb::handle kTable = interned("_table");
  const nb::object table =
      nb::isinstance<OwningSegments>(value) ? nb::borrow(value) : value.attr(kTable);
  hold(table);
  const auto& owning = nb::cast<const OwningSegments&>(table);
  owning.check_offsets(call(), divided, shape);
  elements_ *= static_cast<double>(1 + owning.segments().num_segments());
  return detail::argument_of(owning.segments());
}

void bind_segments(nb::module_& core) {
  const auto any = nb::arg().none();
  const auto flag = nb::arg();
  nb::class_<OwningSegments>(core, "Segments")
      .def(nb::init<const nb::str&, nb::handle, nb::handle, nb::handle, bool, nb::handle>(),
           nb::arg(), any, any, any, flag, any, kEntered)
      .def("share", &OwningSegments::share, kEntered)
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
