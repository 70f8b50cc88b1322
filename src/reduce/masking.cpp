#include "reduce/masking.hpp"

#include <monofold/detail/cpu/loops.hpp>

#include "core/broadcast.hpp"
#include "core/dense_copies.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "reduce/cpu_masked.hpp"
#include "reduce/cuda.hpp"

namespace monofold::detail {
namespace {

Op replaced(Op op, const char* name) {
  const Op other = Builtin::of(op).parameter != nullptr ? Op(name, op.parameter()) : Op(name);
  return Builtin::casts_to_output(op) ? Builtin::casting(other) : other;
}

// An operator that skips NaN is quicker at skipping an element than one that has to be told.
Op stand_in_for(Op op) {
  const char* name = Builtin::of(op).when_masked;
  return name == nullptr ? op : replaced(op, name);
}

// Only an element is skipped, so a NaN `initial` gives what it gives in a plain sum or product.
Op keeping_initial(Op op, const Number& initial) {
  const std::string_view name = op.name();
  if ((name != "nansum" && name != "nanprod") || !is_nan(complex_of(initial.view()))) return op;
  return replaced(op, name == "nansum" ? "sum" : "prod");
}

Neutral neutral_of(Op asked, const Binding& op) {
  if (Builtin::of(asked).when_masked != nullptr) return Neutral::only_nan;
  const Neutral neutral = op.builtin().neutral;
  // A complex product by 1 or 0 changes the signs of zeros.
  const bool multiplies = neutral == Neutral::one || op.builtin().input_count() > 1;
  return multiplies && is_complex(op.cast()) ? Neutral::none : neutral;
}

void put_initial(const Number& initial, const Binding& op, Parameters& parameters) {
  alignas(16) char rounded[16];
  if (!store_if_it_fits(initial, op.result(0), rounded)) {
    throw ValueError(join("initial does not fit the result's dtype, ", op.result(0)));
  }
  convert_number({rounded, op.result(0), {}, {}}, op.typed().cpu->input.types[0], parameters.bytes);
}

gpu::OperatorSource wrapped(const gpu::OperatorSource& op, const ReduceOptions& options,
                            Neutral neutral) {
  gpu::OperatorSource whole{op.definition, gpu::Tokens(options.where ? "Masked<" : "")};
  whole.definition.add("#include <monofold/ops/parts/masked.hpp>\n");
  options.initial ? whole.type.add("Continued<", op.type, ">") : whole.type.add(op.type);
  if (options.where) whole.type.add(", Neutral{", static_cast<int>(neutral), "}>");
  return whole;
}

}  // namespace

void check_options(std::span<const Op> ops, const Dims& shape, const ReduceOptions& options) {
  if (options.initial && (ops.size() > 1 || !Builtin::of(ops[0]).takes_initial)) {
    throw TypeError(join("initial is given, but ",
                         ops.size() > 1 ? "a tuple of operators" : ops[0].name(), " takes none"));
  }
  if (!options.where) return;
  check_where(*options.where, shape);
  if (Builtin::of(ops[0]).input_count() == kMaxInputs) {
    throw ValueError(join("where is given, but x already has ", kMaxInputs, " arrays"));
  }
}

void reduce_with_options(const Target& target, std::span<const Op> ops,
                         std::span<const InputView> inputs, AxisSet folded,
                         std::span<const OutputView> outputs, const ReduceOptions& options) {
  if (target.through() != nullptr) {
    throw ValueError("device takes no where and no initial: move the arrays to the GPU");
  }
  std::optional<InputView> mask;
  std::vector<Op> used(ops.begin(), ops.end());
  if (options.initial) used[0] = keeping_initial(ops[0], *options.initial);
  const bool is_on_cpu = target.queue() == nullptr;
  if (options.where) {
    mask = broadcast_to(*options.where, inputs[0].shape());
    target.check_reaches("where", *mask);
    for (const OutputView& out : outputs) check_disjoint("out", out, "where", *mask);
    // A GPU runs several operators as one, which has no neutral element.
    if (is_on_cpu || ops.size() == 1) std::ranges::transform(used, used.begin(), stand_in_for);
  }
  const Fusion fusion(used, inputs, outputs);
  DenseCopies copies(target);
  Problem problem = fusion.make_problem(Family::reduce, inputs, folded, outputs, copies, mask);
  fusion.check_indices_fit(outputs, problem.length());
  if (options.initial) put_initial(*options.initial, fusion[0], problem.arrays.parameters);
  if (problem.sequences() == 0) return;

  if (is_on_cpu) {
    for (int i = 0; i < fusion.size(); ++i) {
      cpu::reduce_masked({fusion.member_problem(problem, i), fusion[i].typed().cpu,
                          mask ? &problem.arrays.operands[inputs.size()] : nullptr,
                          neutral_of(ops[i], fusion[i]), fusion[i].builtin().gives_index,
                          options.initial ? problem.arrays.parameters.bytes : nullptr});
    }
  } else {
    const Neutral neutral = ops.size() > 1 ? Neutral::none : neutral_of(ops[0], fusion[0]);
    gpu::reduce(*target.queue(), wrapped(fusion.source(problem), options, neutral), problem);
  }
  copies.write_back();
}

}  // namespace monofold::detail
