#include "core/builtins.hpp"

#include <monofold/error.hpp>
#include <monofold/user_operator.hpp>

#include <cmath>

#include "builtin_names.hpp"
#include "core/broadcast.hpp"
#include "core/message.hpp"

namespace monofold {
namespace detail {
namespace builtins {
#define MONOFOLD_DECLARE(name) extern const Builtin name;
MONOFOLD_BUILTINS(MONOFOLD_DECLARE)
#undef MONOFOLD_DECLARE
}  // namespace builtins

namespace {

#define MONOFOLD_ADDRESS(name) &builtins::name,
constexpr const Builtin* kBuiltins[] = {MONOFOLD_BUILTINS(MONOFOLD_ADDRESS)};
#undef MONOFOLD_ADDRESS
#define MONOFOLD_NAME(name) #name,
constexpr std::string_view kBuiltinNames[] = {MONOFOLD_BUILTINS(MONOFOLD_NAME)};
#undef MONOFOLD_NAME

const Builtin* find_builtin(std::string_view name) {
  for (std::size_t i = 0; i < std::size(kBuiltinNames); ++i) {
    if (kBuiltinNames[i].size() == name.size() && kBuiltinNames[i][0] == name[0] &&
        kBuiltinNames[i] == name && kBuiltins[i]->case_of == nullptr) {
      return kBuiltins[i];
    }
  }
  std::string names;
  for (const Builtin* builtin : kBuiltins) {
    if (builtin->case_of == nullptr) names += join(names.empty() ? "" : ", ", builtin->name);
  }
  throw ValueError(join("op must be one of ", names, "; got '", name, "'"));
}

const Builtin* find_case(const Builtin* general, double parameter) {
  for (const Builtin* builtin : kBuiltins) {
    if (builtin->case_of != nullptr && builtin->case_parameter == parameter &&
        std::string_view(builtin->case_of) == general->name) {
      return builtin;
    }
  }
  return general;
}

const Builtin* find_taker(const Builtin& builtin, DType elements) {
  if (builtin.takes(elements)) return &builtin;
  if (builtin.fallback == nullptr) return nullptr;
  return find_taker(*find_builtin(builtin.fallback), elements);
}

bool are_one_kind(DType a, DType b) {
  return is_float(a) == is_float(b) && is_complex(a) == is_complex(b);
}

// What is complex stays complex, at the precision of a real result.
DType cast_for(DType elements, DType chosen) {
  if (!is_complex(elements) || is_complex(chosen)) return chosen;
  return chosen == DType::float64 ? DType::complex128 : DType::complex64;
}

}  // namespace

std::span<const Builtin* const> all_builtins() { return kBuiltins; }

std::span<const char* const> numbered_inputs(int count) {
  static constexpr const char* kNames[1 + kMaxInputs] = {"x", "x[0]", "x[1]", "x[2]", "x[3]"};
  return std::span(kNames).subspan(count > 1 ? 1 : 0, static_cast<std::size_t>(count));
}

std::span<const char* const> numbered_outputs(int count) {
  static constexpr const char* kNames[1 + kMaxOutputs] = {
      "out", "out[0]", "out[1]", "out[2]", "out[3]", "out[4]", "out[5]", "out[6]", "out[7]"};
  return std::span(kNames).subspan(count > 1 ? 1 : 0, static_cast<std::size_t>(count));
}

Binding::Binding(const Builtin& asked, DType elements, std::optional<DType> chosen, bool may_narrow)
    : builtin_(find_taker(asked, elements)), cast_(elements) {
  if (builtin_ == nullptr) {
    throw TypeError(join(asked.input_names[0], " has dtype ", elements, ", which ",
                         asked.public_name(), " does not take"));
  }
  if (asked.user != nullptr) cast_ = asked.user->cast.value_or(elements);
  if (!asked.takes_dtype) return;
  chosen_ = chosen.value_or(typed().results[0]);
  const DType natural = typed().results[0];
  const bool widens = !may_narrow && is_float(*chosen_);
  cast_ = cast_for(elements, widens ? promote(natural, *chosen_) : *chosen_);
  builtin_ = find_taker(asked, cast_);
  if (builtin_ == nullptr || !are_one_kind(typed().results[0], *chosen_)) {
    throw TypeError(
        join(asked.public_name(), " of ", elements, " cannot give a result of dtype ", *chosen_));
  }
}

DType Binding::result(int output) const {
  const DType own = typed().results[static_cast<std::size_t>(output)];
  return chosen_ ? cast_for(own, *chosen_) : own;
}

bool Binding::casts() const { return builtin_->user == nullptr || builtin_->user->cast; }

std::span<const std::byte> Builtin::members_of(const Op& op) {
  const UserOperator* user = op.builtin_->user;
  if (user == nullptr) return std::as_bytes(std::span(&op.parameter_, 1));
  return {static_cast<const std::byte*>(op.members_),
          static_cast<std::size_t>(user->description.bytes)};
}

Op Builtin::case_of_op(Op op, double parameter) {
  op.builtin_ = find_case(op.builtin_, parameter);
  return op;
}

const char* Builtin::public_parameter() const {
  return case_of != nullptr ? find_builtin(case_of)->parameter : parameter;
}

}  // namespace detail

Op::Op(std::string_view name)
    : builtin_(detail::find_builtin(name)), parameter_(builtin_->default_parameter) {
  if (builtin_->parameter != nullptr) builtin_ = detail::find_case(builtin_, parameter_);
}

Op::Op(std::string_view name, double parameter)
    : builtin_(detail::find_builtin(name)), parameter_(parameter) {
  if (builtin_->parameter == nullptr) throw ValueError(detail::join(name, " has no parameter"));
  if (std::isnan(parameter)) throw ValueError(detail::join(builtin_->parameter, " is NaN"));
  builtin_ = detail::find_case(builtin_, parameter_);
}

const char* Op::name() const { return builtin_->public_name(); }

}  // namespace monofold
