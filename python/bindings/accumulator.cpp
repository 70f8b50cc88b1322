// What monofold/_accumulator.py wraps. That lets one thread in at a time.
#include <monofold/error.hpp>

#include <nanobind/stl/string.h>

#include "accumulate/accumulation.hpp"
#include "core/broadcast.hpp"
#include "functions.hpp"
#include "operators.hpp"
#include "result_types.hpp"
#include "user_operators.hpp"

namespace monofold::python {
namespace {

using detail::Accumulation;
using detail::OpName;

nb::tuple members_of(nb::handle op) {
  return nb::isinstance<nb::tuple>(op) ? nb::borrow<nb::tuple>(op) : nb::make_tuple(op);
}

std::vector<OpName> names_of(nb::handle op) {
  std::vector<OpName> names;
  for (const nb::handle member : members_of(op)) {
    names.push_back(is_user_operator(member)
                        ? OpName::own(nb::cast<std::string>(member.attr("_fingerprint")()))
                        : OpName::of(parse_op(member)));
  }
  return names;
}

class Accumulator {
 public:
  Accumulator(nb::handle op, nb::handle offset, nb::handle dtype)
      : op_(nb::borrow(op)),
        state_(names_of(op), parse_chosen(dtype), parse_integer("offset", offset)) {}

  // `op` may be None for built-in operators.
  static Accumulator load(const nb::bytes& saved, nb::handle op) {
    const std::string_view bytes(saved.c_str(), saved.size());
    Accumulation state = Accumulation::load(bytes);
    if (op.is_none()) return {as_python(state.builtin_ops()), std::move(state), nb::none()};
    Accumulation(names_of(op), state.chosen(), 0).check_same_ops(state, "the saved Accumulator");
    return {nb::borrow(op), std::move(state), nb::none()};
  }

  void restore(const nb::bytes& saved) { state_.restore({saved.c_str(), saved.size()}); }

  nb::bytes save() const {
    const std::string saved = released([&] { return state_.save(); });
    return nb::bytes(saved.data(), saved.size());
  }

  Accumulator copy() const {
    return {op_, released([&] { return state_.copy(); }), like_};
  }

  bool may_differ() const { return state_.may_differ(); }
  nb::object op() const { return op_; }
  int64_t offset() const { return state_.range().begin; }
  int64_t count() const { return state_.range().length(); }

  void update(nb::handle chunk, nb::handle stream, nb::handle device) {
    const OperatorCall call(op_, chunk, dtype(), stream, device, "chunk");
    released([&] { state_.update(call.device(), call.ops(), call.inputs()); });
    remember(call.call());
  }

  nb::object scan(nb::handle chunk, nb::handle exclusive, nb::handle out, nb::handle stream,
                  nb::handle device) {
    OperatorCall call(op_, chunk, dtype(), stream, device, "chunk");
    const bool is_exclusive = static_cast<bool>(nb::bool_(exclusive));
    const auto outputs =
        call.outputs(detail::broadcast_shape(call.inputs(), call.input_names()), out);
    released([&] { state_.scan(call.device(), call.ops(), call.inputs(), outputs, is_exclusive); });
    remember(call.call());
    return call.deliver();
  }

  void merge(const Accumulator& later) {
    state_.check_merge(later.state_);
    std::vector<Op> ops;
    if (const auto& form = state_.form(); form && count() > 0 && later.count() > 0) {
      const auto* context = state_.context();
      const Device device = context != nullptr ? Device(Cuda{.ordinal = context->ordinal}) : Cpu{};
      for (const nb::handle op : members_of(op_)) {
        ops.push_back(is_user_operator(op)
                          ? bind_operator(op, form->blank_inputs(), state_.chosen(), device)
                          : parse_op(op));
      }
    }
    released([&] { state_.merge(ops, later.state_); });
    if (!like_.is_none()) return;
    like_ = later.like_;
    library_ = nullptr;
  }

  nb::object result(nb::handle like, nb::handle out, nb::handle stream) {
    const Accumulation::Form& form = state_.result_form();
    nb::object model =
        nb::borrow(like.is_none() ? (out.is_none() ? nb::handle(like_) : out) : like);
    while (nb::isinstance<nb::tuple>(model) && nb::len(model) > 0) model = model[0];
    if (model.is_none()) model = nb::list();
    // Arrays of the chunks' types stand in for them.
    const Call place(like.is_none() ? "out" : "like", model, stream);
    nb::list chunk;
    for (const DType type : form.types) chunk.append(place.empty_array(type));
    const nb::object arrays = form.types.size() == 1 ? nb::object(chunk[0]) : nb::tuple(chunk);
    OperatorCall call(op_, arrays, dtype(), stream, nb::none(), "like");
    const auto outputs = call.outputs(form.shape, out);
    released([&] { state_.result(call.device(), call.ops(), outputs); });
    return call.deliver();
  }

 private:
  Accumulator(nb::object op, Accumulation state, nb::object like)
      : op_(std::move(op)), state_(std::move(state)), like_(std::move(like)) {}

  static nb::object as_python(std::span<const Op> ops) {
    nb::list members;
    for (const Op op : ops) {
      const bool has_parameter = detail::Builtin::of(op).public_parameter() != nullptr;
      members.append(
          has_parameter ? nb::module_::import_("monofold.ops").attr("Op")(op.name(), op.parameter())
                        : nb::str(op.name()));
    }
    return ops.size() == 1 ? nb::object(members[0]) : nb::tuple(members);
  }

  nb::object dtype() const {
    const std::optional<DType> chosen = state_.chosen();
    return chosen ? nb::object(nb::str(name_of(*chosen))) : nb::none();
  }

  void remember(const Call& call) {
    if (&call.library() == library_ && call.gpu() == gpu_) return;
    like_ = call.empty_array(DType::uint8);
    library_ = &call.library();
    gpu_ = call.gpu();
  }

  nb::object op_;
  Accumulation state_;
  // An empty array of the last chunk's library and device.
  nb::object like_ = nb::none();
  const Library* library_ = nullptr;
  int gpu_ = kOnCpu;
};

}  // namespace

void bind_accumulator(nb::module_& core) {
  const auto any = nb::arg().none();
  nb::class_<Accumulator>(core, "Accumulator")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), any, any, any, kEntered)
      .def_static("load", &Accumulator::load, nb::arg(), any, kEntered)
      .def("restore", &Accumulator::restore, kEntered)
      .def("save", &Accumulator::save, kEntered)
      .def("copy", &Accumulator::copy, kEntered)
      .def("may_differ", &Accumulator::may_differ)
      .def("op", &Accumulator::op)
      .def("offset", &Accumulator::offset)
      .def("count", &Accumulator::count)
      .def("update", &Accumulator::update, any, any, any, kEntered)
      .def("scan", &Accumulator::scan, any, any, any, any, any, kEntered)
      .def("merge", &Accumulator::merge, kEntered)
      .def("result", &Accumulator::result, any, any, any, kEntered);
}

}  // namespace monofold::python
