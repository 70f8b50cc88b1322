#include <monofold/error.hpp>
#include <monofold/user_operator.hpp>

#include <forward_list>
#include <mutex>

#include "core/builtins.hpp"
#include "core/message.hpp"

namespace monofold::detail {
namespace {

struct Adopted {
  UserOperator user;
  Builtin builtin;
};

int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_float(dtype) ? 2 : dtype != DType::boolean ? 1 : 0;
}

}  // namespace

const Builtin& adopt(const UserOperator& user) {
  const OperatorFacts& facts = user.description.facts;
  const auto inputs = numbered_inputs(facts.inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const DType given = user.cast.value_or(user.stored[i]);
    const auto taken = static_cast<DType>(user.description.types[i]);
    if (kind_of(given) > kind_of(taken)) {
      throw TypeError(join(inputs[i], " has dtype ", given, ", but ", user.name, " takes ", taken));
    }
  }

  TypedBuiltin typed{facts, {}, user.cpu};
  std::copy_n(user.stored.begin() + facts.inputs, facts.outputs, typed.results.begin());
  static std::mutex mutex;
  static auto& all = *new std::forward_list<Adopted>;
  const std::lock_guard lock(mutex);
  Adopted& adopted = all.emplace_front(Adopted{user, {}});
  Builtin& builtin = adopted.builtin;
  builtin.name = user.name;
  builtin.input_names = inputs;
  builtin.output_names = numbered_outputs(facts.outputs);
  builtin.by_type.fill(typed);
  builtin.user = &adopted.user;
  return builtin;
}

Op make_op(const Builtin& adopted, const void* members) { return adopted.with_members(members); }

}  // namespace monofold::detail
