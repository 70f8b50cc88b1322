#include "operators.hpp"

#include <monofold/error.hpp>

#include <nanobind/stl/string_view.h>

#include <cstring>

#include "broadcast.hpp"
#include "fusion.hpp"
#include "message.hpp"
#include "result_types.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;
using detail::join;

// Never freed, and so usable while the interpreter shuts down.
nb::handle import_from_ops(const char* name) {
  return nb::object(nb::module_::import_("monofold.ops").attr(name)).release();
}

bool is_tuple(nb::handle value) { return PyTuple_Check(value.ptr()) != 0; }

nb::handle item(nb::handle tuple, std::size_t i) { return PyTuple_GET_ITEM(tuple.ptr(), i); }

// For operators that take one array, a tuple is an array-like.
std::size_t count_inputs(std::span<const Op> ops, nb::handle x) {
  const auto takes_several = [](Op op) { return Builtin::of(op).input_count() > 1; };
  return is_tuple(x) && std::ranges::any_of(ops, takes_several) ? nb::len(x) : 1;
}

std::pmr::vector<Op> parse_ops(nb::handle op, nb::handle x, std::pmr::memory_resource& arena) {
  std::pmr::vector<Op> ops(&arena);
  if (is_tuple(op)) {
    for (const nb::handle each : op) ops.push_back(parse_op(each));
  } else {
    ops.push_back(parse_op(op));
  }
  detail::check_fusable(ops, count_inputs(ops, x));
  return ops;
}

// Item i of an `out` that has to be None or a tuple of `count`.
nb::handle part_of(std::string_view name, nb::handle out, std::size_t i, std::size_t count) {
  if (out.is_none()) return out;
  if (!is_tuple(out) || nb::len(out) != count) {
    throw TypeError(join(name, " must be a tuple of ", count, " arrays"));
  }
  return item(out, i);
}

}  // namespace

Op parse_op(nb::handle op) {
  if (nb::isinstance<nb::str>(op)) return {nb::cast<std::string_view>(op)};
  static const nb::handle kOp = import_from_ops("Op");
  if (!nb::isinstance(op, kOp)) {
    throw TypeError(
        join("op must be a name, a value from monofold.ops, or a tuple of them, but is ",
             nb::repr(op).c_str()));
  }
  const nb::str name(op.attr("name"));
  const nb::object parameter = op.attr("parameter");
  return parameter.is_none() ? Op(name.c_str()) : Op(name.c_str(), nb::cast<double>(parameter));
}

OperatorCall::OperatorCall(nb::handle op, nb::handle x, nb::handle stream)
    : ops_(parse_ops(op, x, arena_)),
      several_ops_(is_tuple(op)),
      several_inputs_(input_names().size() > 1),
      call_(input_names()[0], several_inputs_ ? item(x, 0) : x, stream) {
  inputs_.push_back(call_.input().view);
  const bool has_gradient =
      std::ranges::any_of(ops_, [](Op each) { return Builtin::of(each).has_gradient(); });
  if (has_gradient) {
    call_.library().check_no_gradient(input_names()[0], several_inputs_ ? item(x, 0) : x);
  }
  if (!several_inputs_) return;
  nb::list owners;
  for (std::size_t i = 1; i < input_names().size(); ++i) {
    const char* name = input_names()[i];
    if (has_gradient) library_of(item(x, i)).check_no_gradient(name, item(x, i));
    const Array array = call_.read(name, item(x, i));
    inputs_.push_back(array.view);
    owners.append(array.owner);
  }
  more_inputs_ = std::move(owners);
}

std::span<const char* const> OperatorCall::input_names() const {
  return Builtin::of(ops_[0]).input_names;
}

std::span<const OutputView> OperatorCall::outputs(const Dims& shape, nb::handle dtype,
                                                  nb::handle out) {
  const std::optional<DType> chosen = parse_chosen(dtype);
  if (chosen && std::ranges::none_of(ops_, [](Op op) { return Builtin::of(op).takes_dtype; })) {
    throw TypeError(join("dtype is given, but ", ops_[0].name(), " takes none"));
  }
  const DType elements = detail::common_type(inputs_);
  out_given_ = !out.is_none();
  for (std::size_t member = 0; member < ops_.size(); ++member) {
    const Builtin& builtin = Builtin::of(ops_[member]);
    const std::size_t count = builtin.output_names.size();
    const std::string name = several_ops_ ? join("out[", member, "]") : "out";
    const nb::handle own = several_ops_ ? part_of("out", out, member, ops_.size()) : out;
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle given = count == 1 ? own : part_of(name, own, i, count);
      if (out_given_ && given.is_none()) throw TypeError(join(name, " must hold arrays, not None"));
      const std::string_view part =
          std::string_view(builtin.output_names[i]).substr(std::strlen("out"));
      results_.push_back(call_.output(
          join(name, part), given, shape,
          result_type(call_.library(), builtin, static_cast<int>(i), elements, chosen)));
      outputs_.push_back(results_.back().memory.view);
    }
  }
  return outputs_;
}

nb::object OperatorCall::deliver() const {
  const Output* result = results_.data();
  const auto next_array = [&] {
    const Output& next = *result++;
    return out_given_ ? next.array : call_.deliver(next, nb::none(), more_inputs_);
  };
  const auto next_result = [&](Op op) {
    if (Builtin::of(op).output_count() == 1) return next_array();
    static const nb::handle kIndexMargin = import_from_ops("IndexMargin");
    const nb::object index = next_array();
    return kIndexMargin(index, next_array());
  };
  if (!several_ops_) return next_result(ops_[0]);
  nb::list delivered;
  for (const Op op : ops_) delivered.append(next_result(op));
  return nb::tuple(delivered);
}

}  // namespace monofold::python
