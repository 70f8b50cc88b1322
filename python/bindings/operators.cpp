#include "operators.hpp"

#include <monofold/error.hpp>

#include <nanobind/stl/string_view.h>

#include <cstring>

#include "core/broadcast.hpp"
#include "core/fusion.hpp"
#include "core/message.hpp"
#include "result_types.hpp"
#include "user_operators.hpp"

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

// `op` is an operator or a tuple of them.
std::size_t count_ops(nb::handle op) { return is_tuple(op) ? nb::len(op) : 1; }
nb::handle op_at(nb::handle op, std::size_t i) { return is_tuple(op) ? item(op, i) : op; }

std::pmr::vector<Op> parse_builtins(nb::handle op, std::pmr::memory_resource& arena) {
  std::pmr::vector<Op> ops(&arena);
  for (std::size_t i = 0; i < count_ops(op); ++i) {
    if (!is_user_operator(op_at(op, i))) ops.push_back(parse_op(op_at(op, i)));
  }
  return ops;
}

// For built-in operators that take one array, a tuple is an array-like.
bool is_several_inputs(nb::handle op, std::span<const Op> builtins, nb::handle x) {
  const auto takes_several = [](Op each) { return Builtin::of(each).input_count() > 1; };
  return is_tuple(x) &&
         (builtins.size() < count_ops(op) || std::ranges::any_of(builtins, takes_several));
}

std::span<const char* const> name_inputs(nb::handle op, std::span<const Op> builtins,
                                         std::size_t count) {
  if (!builtins.empty() || count_ops(op) == 0) {
    detail::check_fusable(builtins, count);
    return Builtin::of(builtins[0]).input_names;
  }
  if (count < 1 || count > detail::kMaxInputs) {
    throw ValueError(join("x is a tuple of ", count, ", but an Operator takes 1 to ",
                          detail::kMaxInputs, " arrays"));
  }
  return detail::numbered_inputs(static_cast<int>(count));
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
  std::string_view name;
  if (nb::isinstance<nb::str>(op) && nb::try_cast(op, name)) return Builtin::casting(name);
  static const nb::handle kOp = import_from_ops("Op");
  if (nb::isinstance(op, kOp)) {
    const nb::object text = op.attr("name");
    const nb::object parameter = op.attr("parameter");
    if (double number = 0; nb::try_cast(text, name)) {
      if (parameter.is_none()) return Builtin::casting(name);
      if (nb::try_cast(parameter, number)) return Builtin::casting({name, number});
    }
  }
  throw TypeError(
      join("op must be a name, a value from monofold.ops, an Operator, or a tuple of them, but is ",
           nb::repr(op).c_str()));
}

OperatorCall::OperatorCall(nb::handle op, nb::handle x, nb::handle dtype, nb::handle stream,
                           nb::handle device, const char* name)
    : op_(op),
      ops_(parse_builtins(op, arena_)),
      several_ops_(is_tuple(op)),
      several_inputs_(is_several_inputs(op, ops_, x)),
      input_names_(name_inputs(op, ops_, several_inputs_ ? nb::len(x) : 1)),
      call_(name != nullptr && input_names_.size() == 1 ? name : input_names_[0],
            several_inputs_ ? item(x, 0) : x, stream, device),
      chosen_(parse_chosen(dtype)) {
  inputs_.push_back(call_.input().view);
  if (several_inputs_) read_more_inputs(x);
  if (ops_.size() < count_ops(op)) {
    for (std::size_t i = 0; i < count_ops(op); ++i) {
      if (!is_user_operator(op_at(op, i))) continue;
      ops_.insert(ops_.begin() + static_cast<std::ptrdiff_t>(i),
                  bind_operator(op_at(op, i), inputs_, chosen_, call_.device()));
    }
    detail::check_fusable(ops_, inputs_.size());
  } else if (chosen_ &&
             std::ranges::none_of(ops_, [](Op each) { return Builtin::of(each).takes_dtype; })) {
    throw TypeError(join("dtype is given, but ", ops_[0].name(), " takes none"));
  }
  if (std::ranges::any_of(ops_, [](Op each) { return Builtin::of(each).has_gradient(); })) {
    check_no_gradient(x);
  }
}

void OperatorCall::read_more_inputs(nb::handle x) {
  nb::list owners;
  for (std::size_t i = 1; i < input_names_.size(); ++i) {
    const Array array = call_.read(input_names_[i], item(x, i));
    inputs_.push_back(array.view);
    owners.append(array.owner);
  }
  more_inputs_ = std::move(owners);
}

void OperatorCall::check_no_gradient(nb::handle x) const {
  call_.library().check_no_gradient(call_.name(), several_inputs_ ? item(x, 0) : x);
  for (std::size_t i = 1; i < input_names_.size(); ++i) {
    library_of(item(x, i)).check_no_gradient(input_names_[i], item(x, i));
  }
}

void OperatorCall::add_axis() {
  for (InputView& input : inputs_) input = {input.data(), input.dtype(), {1}, {0}};
}

std::span<const OutputView> OperatorCall::outputs(const Dims& shape, nb::handle out) {
  const DType elements = detail::common_type(inputs_);
  out_ = out;
  for (std::size_t member = 0; member < ops_.size(); ++member) {
    const Builtin& builtin = Builtin::of(ops_[member]);
    const std::size_t count = builtin.output_names.size();
    const std::string name = several_ops_ ? join("out[", member, "]") : "out";
    const nb::handle own = several_ops_ ? part_of("out", out, member, ops_.size()) : out;
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle given = count == 1 ? own : part_of(name, own, i, count);
      if (!out.is_none() && given.is_none())
        throw TypeError(join(name, " must hold arrays, not None"));
      const std::string_view own_name = builtin.output_names[i];
      const std::string_view part = own_name.substr(std::strlen("out"));
      results_.push_back(call_.output(
          several_ops_ ? std::string_view(join(name, part)) : own_name, given, shape,
          result_type(call_.library(), builtin, static_cast<int>(i), elements, chosen_)));
      outputs_.push_back(results_.back().memory.view);
    }
  }
  return outputs_;
}

nb::object OperatorCall::deliver() const {
  const Output* result = results_.data();
  const auto next_array = [&] { return call_.deliver(*result++, out_); };
  const auto next_result = [&](std::size_t member) {
    const Builtin& builtin = Builtin::of(ops_[member]);
    if (builtin.output_count() == 1) return next_array();
    if (builtin.user != nullptr) {
      nb::list arrays;
      for (int i = 0; i < builtin.output_count(); ++i) arrays.append(next_array());
      return op_at(op_, member).attr("_make_result")(arrays);
    }
    static const nb::handle kIndexMargin = import_from_ops("IndexMargin");
    const nb::object index = next_array();
    return kIndexMargin(index, next_array());
  };
  if (!several_ops_) return next_result(0);
  nb::list delivered;
  for (std::size_t member = 0; member < ops_.size(); ++member)
    delivered.append(next_result(member));
  return nb::tuple(delivered);
}

}  // namespace monofold::python
