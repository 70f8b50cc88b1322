// What monofold/_accumulator.py wraps. That lets one thread in at a time.
#include <monofold/error.hpp>

#include <nanobind/stl/string.h>

#include "accumulate/accumulation.hpp"
#include "parts.hpp"
#include "reader.hpp"
#include "results.hpp"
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
    const nb::object type = dtype();
    const nb::handle arguments[] = {chunk, op_, type};
    Reader reader(arguments, stream, device, "chunk");
    const detail::Operands x = reader.operands();
    released([&] { state_.update(reader.call().device(), x.ops, x.arrays); });
    remember(reader.call());
  }

  nb::object scan(nb::handle chunk, nb::handle exclusive, nb::handle out, nb::handle stream,
                  nb::handle device) {
    const nb::object type = dtype();
    const nb::handle arguments[] = {chunk, op_, type, exclusive};
    Reader reader(arguments, stream, device, "chunk");
    const detail::Operands x = reader.operands();
    const bool is_exclusive = reader.flag();
    const Call& call = reader.call();
    detail::Results results(conventions_of(call, out));
    results.shape = x.shape();
    results.length = state_.range().end + (results.shape.size() > 0 ? results.shape[0] : 0);
    results.add(x);
    const ResultArrays arrays(call, results, op_, out);
    released([&] { state_.scan(call.device(), x.ops, x.arrays, arrays.views(), is_exclusive); });
    remember(call);
    return arrays.deliver();
  }

  void merge(const Accumulator& later) {
    state_.check_merge(later.state_);
    std::vector<Op> ops;
    if (const auto& form = state_.form(); form && count() > 0 && later.count() > 0) {
      const auto* context = state_.context();
      ops =
          bound_ops(*form, context != nullptr ? Device(Cuda{.ordinal = context->ordinal}) : Cpu{});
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
    const Call call(like.is_none() ? "out" : "like", model, stream);
    const std::vector<Op> ops = bound_ops(form, call.device());
    detail::Results results(conventions_of(call, out));
    results.shape = form.shape;
    results.length = state_.range().end;
    results.add(ops, detail::common_type(form.blank_inputs()), state_.chosen());
    const ResultArrays arrays(call, results, op_, out);
    released([&] { state_.result(call.device(), ops, arrays.views()); });
    return arrays.deliver();
  }

 private:
  Accumulator(nb::object op, Accumulation state, nb::object like)
      : op_(std::move(op)), state_(std::move(state)), like_(std::move(like)) {}

  std::vector<Op> bound_ops(const Accumulation::Form& form, const Device& device) const {
    std::vector<Op> ops;
    for (const nb::handle op : members_of(op_)) {
      ops.push_back(is_user_operator(op)
                        ? bind_operator(op, form.blank_inputs(), state_.chosen(), device)
                        : parse_op(op));
    }
    return ops;
  }

  static nb::object as_python(std::span<const Op> ops) {
    nb::list members;
    for (const Op op : ops) {
      const bool has_parameter = detail::Builtin::of(op).public_parameter() != nullptr;
      members.append(has_parameter ? hook("Op")(op.name(), op.parameter()) : nb::str(op.name()));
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
