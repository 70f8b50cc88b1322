#include "reader.hpp"

#include <monofold/error.hpp>

#include <nanobind/stl/string_view.h>

#include "core/fusion.hpp"
#include "core/message.hpp"
#include "user_operators.hpp"

namespace monofold::python {
namespace {

using detail::Builtin;
using detail::join;

// A value that may be a tuple, as a sequence.
std::size_t count_members(nb::handle value) { return is_tuple(value) ? nb::len(value) : 1; }
nb::handle member_at(nb::handle value, std::size_t i) {
  return is_tuple(value) ? item(value, i) : value;
}

std::span<const char* const> name_inputs(std::size_t count) {
  if (count < 1 || count > detail::kMaxInputs) {
    throw ValueError(join("x is a tuple of ", count, ", but an Operator takes 1 to ",
                          detail::kMaxInputs, " arrays"));
  }
  return detail::numbered_inputs(static_cast<int>(count));
}

}  // namespace

Op parse_op(nb::handle op) {
  std::string_view name;
  if (nb::isinstance<nb::str>(op) && nb::try_cast(op, name)) return Builtin::casting(name);
  static const nb::handle kOp = hook("Op");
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

bool Reader::skip_none() {
  if (!next_->is_none()) return false;
  ++next_;
  return true;
}

void Reader::hold(nb::handle owner) {
  owners_ = owners_.is_valid() ? nb::make_tuple(owners_, owner) : nb::borrow(owner);
}

InputView Reader::describe(const char* name, nb::handle array) const {
  const Dims shape = has_shapes_ ? parse_dims("shape", array.attr("shape")) : Dims{1};
  Dims strides;
  for (int axis = 0; axis < shape.size(); ++axis) strides.push_back(0);
  return {this, parse_dtype(name, array.attr("dtype")), shape, strides};
}

const InputView& Reader::read(const char* name, nb::handle array) {
  const InputView& view = inputs_.add([&]() -> InputView {
    if (!is_call_) return describe(name, array);
    if (!call_) return call_.emplace(name, array, stream_, device_).input().view;
    const Array other = call_->read(name, array);
    hold(other.owner);
    return other.view;
  });
  // Inputs of one shape are not broadcast against each other.
  if (inputs_.size() == 1 || !(view.shape() == inputs_[0].shape())) {
    for (const int64_t extent : view.shape()) elements_ *= static_cast<double>(extent + !extent);
  }
  return view;
}

std::span<const InputView> Reader::arrays(const char* /*name*/) {
  const nb::handle x = *next_++;
  std::size_t i = 0;
  for (const char* name : name_inputs(count_members(x))) read(name, member_at(x, i++));
  return inputs_;
}

detail::Operands Reader::operands() {
  const nb::handle x = *next_++;
  op_ = *next_++;
  const std::size_t count = count_members(op_);
  if (count > detail::kMaxOutputs) {
    throw ValueError(join("op has ", count, " operators, but one pass gives at most ",
                          detail::kMaxOutputs, " results"));
  }
  // A user's operator joins the built-in ones once the arrays' types are known.
  InlineVector<Op, detail::kMaxOutputs> builtins;
  for (std::size_t i = 0; i < count; ++i) {
    const nb::handle member = member_at(op_, i);
    if (!is_user_operator(member)) builtins.add([&] { return parse_op(member); });
  }
  const auto any = [&](auto holds) {
    return std::ranges::any_of(builtins, [&](Op op) { return holds(Builtin::of(op)); });
  };
  const bool has_users = builtins.size() < count;
  // For built-in operators that take one array, a tuple is an array-like.
  const bool is_several =
      is_tuple(x) && (has_users || any([](const Builtin& op) { return op.input_count() > 1; }));
  const std::size_t arrays = is_several ? nb::len(x) : 1;
  const bool has_only_users = has_users && builtins.size() == 0;
  if (!has_only_users) detail::check_fusable(builtins, arrays);
  const auto names = has_only_users ? name_inputs(arrays) : Builtin::of(builtins[0]).input_names;
  const auto name_at = [&](std::size_t i) { return arrays == 1 ? name_ : names[i]; };
  for (std::size_t i = 0; i < arrays; ++i) read(name_at(i), is_several ? item(x, i) : x);

  const std::optional<DType> chosen = dtype();
  for (std::size_t i = 0, next_builtin = 0; i < count; ++i) {
    ops_.add([&] {
      if (!has_users || !is_user_operator(member_at(op_, i))) return builtins[next_builtin++];
      return bind_operator(member_at(op_, i), inputs_, chosen,
                           call_ ? call_->device() : Device(Cpu{}));
    });
  }
  if (has_users) {
    detail::check_fusable(ops_, arrays);
  } else if (chosen && !any([](const Builtin& op) { return op.takes_dtype; })) {
    throw TypeError(join("dtype is given, but ", ops_[0].name(), " takes none"));
  }
  if (is_call_ && any([](const Builtin& op) { return op.has_gradient(); })) {
    for (std::size_t i = 0; i < arrays; ++i) {
      const nb::handle array = is_several ? item(x, i) : x;
      library_of(array).check_no_gradient(name_at(i), array);
    }
  }
  return {inputs_, names, ops_, chosen};
}

detail::WeaklyTyped Reader::array_or_number(const char* name) {
  const nb::handle value = *next_++;
  const auto weakly_typed = [&](nb::handle given) -> detail::WeaklyTyped {
    const Number number = parse_number(name, given);
    return {number, {}, PyLong_Check(given.ptr()) && is_float(number.view().dtype())};
  };
  PyObject* object = value.ptr();
  if (PyLong_Check(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object))
    return weakly_typed(value);
  // It is on the host, whatever the call's device, but has a type as an array does.
  if (static const nb::handle kNumPyScalar = hook("NumPyScalar");
      nb::isinstance(value, kNumPyScalar)) {
    const DType type = parse_dtype(name, value.attr("dtype"));
    return {weakly_typed(value.attr("item")()).value, type};
  }
  const InputView& array = read(name, value);
  return {array, array.dtype()};
}

std::string_view Reader::text(const char* name) {
  const nb::handle value = *next_++;
  if (std::string_view text; nb::try_cast(value, text)) return text;
  throw ValueError(join(name, " must be a string, but is ", nb::repr(value).c_str()));
}

std::vector<Number> Reader::numbers(const char* name) {
  const nb::handle value = *next_++;
  if (count_members(value) == 0) throw ValueError(join(name, " is a tuple of no numbers"));
  std::vector<Number> numbers;
  numbers.reserve(count_members(value));
  for (std::size_t i = 0; i < count_members(value); ++i)
    numbers.push_back(parse_number(name, member_at(value, i)));
  return numbers;
}

}  // namespace monofold::python
