#include "elementwise/api.hpp"

#include <monofold/detail/elementwise/functions.hpp>
#include <monofold/error.hpp>

#include "core/broadcast.hpp"
#include "core/builtins.hpp"
#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/target.hpp"
#include "elementwise/cpu.hpp"
#include "elementwise/cuda.hpp"
#include "softmax/form.hpp"

namespace monofold::detail {
namespace {

struct Signature {
  int number;
  const char* name;
  std::size_t inputs;
  DType of_float32;
};

template <int Number>
using ResultOfFunction = decltype(apply_function<Number>(Array<float, kArityOf<Number>>{}));

template <int... Numbers>
constexpr auto signatures(std::integer_sequence<int, Numbers...> /*numbers*/) {
  return std::array{Signature{Numbers, Field<Numbers, ElementwiseFunctions>::kName,
                              kArityOf<Numbers>, dtype_of<ResultOfFunction<Numbers>>}...,
                    Signature{kCast, "cast", 1, {}}};
}

const Signature& find_signature(std::string_view function) {
  static constexpr auto kSignatures = signatures(std::make_integer_sequence<int, kCast>{});
  for (const Signature& each : kSignatures) {
    if (function == each.name) return each;
  }
  std::string names;
  for (const Signature& each : kSignatures) names += join(names.empty() ? "" : ", ", each.name);
  throw ValueError(join("function must be one of ", names, "; got '", function, "'"));
}

void check_broadcasts(std::string_view name, const InputView& input, const Dims& shape) {
  if (!broadcasts_to(input.shape(), shape)) {
    throw ValueError(
        join(name, " of shape ", input.shape(), " does not broadcast to out of shape ", shape));
  }
}

}  // namespace

DType elementwise_type(std::string_view function, DType input, std::optional<DType> chosen) {
  const Signature& signature = find_signature(function);
  if (signature.number == kCast) return chosen.value_or(input);
  if (!is_float(input)) {
    throw TypeError(join("x has dtype ", input, ", but ", function, " takes real floats"));
  }
  const DType result = is_float(signature.of_float32) ? input : signature.of_float32;
  if (chosen && *chosen != result) {
    throw TypeError(join(function, " of ", input, " cannot give a result of dtype ", *chosen));
  }
  return result;
}

void elementwise(const Device& device, std::string_view function, std::span<const InputView> inputs,
                 const OutputView& out, std::optional<ConstantInput> constant) {
  const Target target(device);
  const Signature& signature = find_signature(function);
  const std::size_t count = inputs.size() + (constant ? 1 : 0);
  if (count != signature.inputs || inputs.empty()) {
    throw ValueError(join(function, " takes ", signature.inputs, " inputs, but got ", count));
  }
  if (constant && (constant->place < 0 || constant->place > std::ssize(inputs))) {
    throw ValueError(join("place must be from 0 to ", inputs.size(), ", but is ", constant->place));
  }
  elementwise_type(function, inputs[0].dtype(), out.dtype());
  check_distinct_elements("out", out);
  target.check_reaches("out", out);
  OperatorFacts facts{};
  facts.inputs = static_cast<int>(count);
  facts.outputs = 1;
  std::vector<InputView> views;
  views.reserve(count);
  for (const InputView& input : inputs) {
    const char* name = numbered_inputs(facts.inputs)[views.size()];
    check_dtype(name, input, inputs[0].dtype());
    check_broadcasts(name, input, out.shape());
    target.check_reaches(name, input);
    views.push_back(broadcast_to(input, out.shape()));
    if (!is_in_place(out, views.back())) check_disjoint("out", out, name, input);
  }
  if (out.size() == 0) return;

  Parameters number{};
  if (constant) {
    const InputView rounded(number.bytes, working_type(inputs[0].dtype()), {}, {});
    convert_number(Number(constant->value).view(), rounded.dtype(), number.bytes);
    views.insert(views.begin() + constant->place, broadcast_to(rounded, out.shape()));
  }
  DenseCopies copies(target);
  Problem problem = make_problem(Family::scan, facts, views, {}, {&out, 1}, copies);
  problem.arrays.parameters = number;
  if (constant) problem.constant[constant->place] = true;
  // A complex number's real part lies first.
  if (DType& from = problem.stored[0];
      is_complex(from) && !is_complex(out.dtype()) && out.dtype() != DType::boolean) {
    problem.cast[0] = from = from == DType::complex64 ? DType::float32 : DType::float64;
  }
  if (target.queue() != nullptr) {
    gpu::elementwise(*target.queue(), signature.number, problem);
  } else {
    cpu::elementwise(signature.number, problem);
  }
  copies.write_back();
}

}  // namespace monofold::detail
