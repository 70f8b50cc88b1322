// Segments, as a class and as an argument.
#include <monofold/error.hpp>

#include <map>

#include "parts.hpp"
#include "plan_arrays.hpp"
#include "reader.hpp"
#include "results.hpp"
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
                 bool validate, nb::handle stream, nb::handle ignore)
      : kind_(kind.c_str()),
        like_(nb::borrow(array)),
        segments_(build(array, num_segments, size, validate, stream, ignore)) {}

  const Segments& segments() const { return segments_; }

  // Offsets that do not span the values are checked again, now that those are known, so that the
  // error names the first that is wrong.
  void check_offsets(const Call& call, const char* name, std::optional<int64_t> extent) const {
    const std::optional<int64_t> size = segments_.size();
    if (!size || !extent || extent == size || kind_ != "offsets") return;
    PlanArrays plan(call);
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    table.storage.admit(plan.target(), name, "segments");
    const detail::gpu::Queue* queue = plan.target().queue();
    if (queue != nullptr && (!table.rows.on_gpu.is_complete || queue->capture().graph != nullptr))
      return;
    try {
      Segments::from_offsets(call.device(), offsets(plan), {.size = extent});
    } catch (const ValueError& error) {
      throw ValueError(std::string(error.what()) + " along the divided axis of " + name);
    }
  }

  SharedPlan* share(int64_t key) const {
    return new SharedPlan(key, library_of(like_).gpu_of(kind_, like_), segments_);
  }

  nb::object lengths() const {
    const Call call(kind_, like_, nb::none());
    detail::Results results(conventions_of(call, nb::none()));
    results.length = segments_.size().value_or(INT64_MAX - 1) + 1;
    const Output out =
        call.output("out", nb::none(), {segments_.num_segments()}, results.index_type());
    segments_.lengths(call.device(), out.memory.view);
    return call.deliver(out, nb::none());
  }

  // "offsets" or "ids", and a new array from which the same segments can be built. A dropped
  // element's id is the number of segments.
  nb::tuple source() const {
    const Call call(kind_, like_, nb::none());
    PlanArrays plan(call);
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    table.storage.admit(plan.target(), kind_, "segments");
    if (!table.order) return nb::make_tuple("offsets", plan.deliver(offsets(plan), DType::int64));
    InputView ids = plan.rows_of_entries(offsets(plan), table.rows.entries);
    plan.undo(*table.order, {&ids, 1});
    return nb::make_tuple("ids", plan.deliver(ids, DType::int64));
  }

 private:
  Segments build(nb::handle array, nb::handle num_segments, nb::handle size, bool validate,
                 nb::handle stream, nb::handle ignore) {
    const Call call(kind_, array, stream);
    // JAX deletes an array that is donated.
    if (!call.library().is_mutable()) like_ = stand_in(call);
    const InputView& source = call.input().view;
    SegmentOptions options{validate};
    if (!size.is_none()) options.size = parse_integer("size", size);
    if (!ignore.is_none()) options.ignore = parse_integer("ignore", ignore);
    const int64_t count = kind_ == "ids" ? parse_integer("num_segments", num_segments) : 0;
    const ReleasedGil released;
    if (kind_ == "ids") return Segments::from_ids(call.device(), source, count, options);
    if (kind_ == "lengths") return Segments::from_lengths(call.device(), source, options);
    return Segments::from_offsets(call.device(), source, options);
  }

  InputView offsets(PlanArrays& plan) const {
    const detail::SegmentTable& table = detail::SegmentTable::of(segments_);
    OutputView listed = plan.vector(DType::int64, table.count + 1);
    detail::for_each(plan.target(), listed.size(),
                     detail::ListOffsets{table.offsets(), false, detail::integers_of(listed)});
    return listed;
  }

  std::string kind_;
  nb::object like_;
  Segments segments_;
};

}  // namespace

// Takes the class below, or a monofold.Segments. Inference reads only what that says of itself.
detail::SegmentsArgument Reader::segments(const char* divided, std::optional<int64_t> size) {
  const nb::handle value = *next_++;
  if (!has_shapes_) return {};
  if (!is_call_) {
    const nb::object own = value.attr("size");
    return {parse_integer("num_segments", value.attr("num_segments")),
            own.is_none() ? std::nullopt : std::optional(parse_integer("size", own)),
            nb::cast<bool>(value.attr("has_ids"))};
  }
  static const nb::handle kTable = interned("_table");
  const nb::object table =
      nb::isinstance<OwningSegments>(value) ? nb::borrow(value) : value.attr(kTable);
  hold(table);
  const auto& owning = nb::cast<const OwningSegments&>(table);
  owning.check_offsets(call(), divided, size);
  elements_ *= static_cast<double>(1 + owning.segments().num_segments());
  return detail::argument_of(owning.segments());
}

void bind_segments(nb::module_& core) {
  const auto any = nb::arg().none();
  const auto flag = nb::arg();
  nb::class_<OwningSegments>(core, "Segments")
      .def(nb::init<const nb::str&, nb::handle, nb::handle, nb::handle, bool, nb::handle,
                    nb::handle>(),
           nb::arg(), any, any, any, flag, any, any, kEntered)
      .def("share", &OwningSegments::share, kEntered)
      .def("source", &OwningSegments::source, kEntered)
      .def("lengths", &OwningSegments::lengths, kEntered)
      .def_prop_ro("drops",
                   [](const OwningSegments& self) {
                     return detail::SegmentTable::of(self.segments()).drops;
                   })
      .def_prop_ro("num_segments",
                   [](const OwningSegments& self) { return self.segments().num_segments(); })
      .def_prop_ro("size", [](const OwningSegments& self) -> nb::object {
        const auto size = self.segments().size();
        if (!size) return nb::none();
        return nb::int_(*size);
      });
}

}  // namespace monofold::python
