#include "fusion.hpp"

#include <monofold/core/integers.hpp>
#include <monofold/error.hpp>

#include <cstring>

#include "broadcast.hpp"
#include "message.hpp"

namespace monofold::detail {
namespace {

constexpr const char* kNumberedOutputs[kMaxOutputs] = {"out[0]", "out[1]", "out[2]", "out[3]",
                                                       "out[4]", "out[5]", "out[6]", "out[7]"};

}  // namespace

int check_fusable(std::span<const Op> ops, std::size_t inputs) {
  if (ops.empty()) throw ValueError("op must name at least one operator");
  int outputs = 0;
  for (const Op op : ops) {
    const Builtin& builtin = Builtin::of(op);
    if (builtin.input_names.size() != inputs) {
      throw ValueError(join(op.name(), " takes ", builtin.input_count(),
                            builtin.input_count() == 1 ? " array" : " arrays", ", but x has ",
                            inputs));
    }
    outputs += builtin.output_count();
  }
  if (outputs > kMaxOutputs) {
    throw ValueError(
        join("op has ", outputs, " results in all, but one pass gives at most ", kMaxOutputs));
  }
  return outputs;
}

Fusion::Fusion(std::span<const Op> ops, std::span<const InputView> inputs,
               std::span<const OutputView> outputs)
    : ops_(ops) {
  if (const int count = check_fusable(ops, inputs.size()); count != std::ssize(outputs)) {
    throw ValueError(join(ops.size() == 1 ? ops[0].name() : "op", " has ", count,
                          " outputs, but out has ", outputs.size()));
  }
  const DType elements = common_type(inputs);
  std::size_t output = 0;
  for (std::size_t member = 0; member < ops.size(); ++member) {
    const Builtin& builtin = Builtin::of(ops[member]);
    members_[member] = Binding(builtin, elements, outputs[output].dtype());
    for (int own = 0; own < builtin.output_count(); ++own, ++output) {
      output_names_[output] =
          ops.size() == 1 ? builtin.output_names[output] : kNumberedOutputs[output];
      check_dtype(output_names_[output], outputs[output], members_[member].result(own));
    }
  }
}

const char* Fusion::input_name(std::size_t input) const {
  return members_[0].builtin().input_names[input];
}

void Fusion::put_parameter(int member, Problem& problem, int place) const {
  const double parameter = ops_[static_cast<std::size_t>(member)].parameter();
  std::memcpy(problem.arrays.parameters.bytes + place * kMemberBytes, &parameter,
              sizeof(parameter));
}

Problem Fusion::make_problem(Family family, std::span<const InputView> inputs, AxisSet folded,
                             std::span<const OutputView> outputs) const {
  // Plans need only a bound on the size of the whole state, as a Tuple pads it.
  constexpr int kAlignment = 8;
  OperatorFacts facts = members_[0].typed().facts;
  for (int member = 1; member < size(); ++member) {
    const OperatorFacts& next = members_[member].typed().facts;
    facts.state_bytes =
        round_up(facts.state_bytes, kAlignment) + round_up(next.state_bytes, kAlignment);
    facts.any_order = facts.any_order && next.any_order;
    facts.outputs += next.outputs;
  }
  Problem problem = detail::make_problem(family, facts, inputs, folded, outputs);
  if (size() == 1) std::fill_n(problem.cast, facts.inputs, members_[0].cast());
  for (int member = 0; member < size(); ++member) put_parameter(member, problem, member);
  return problem;
}

gpu::OperatorSource Fusion::source(const Problem& whole) const {
  if (size() == 1) return gpu::builtin_source(members_[0].builtin().name, members_[0].cast());
  gpu::OperatorSource fused{gpu::Tokens("#include <monofold/ops/parts/fused.hpp>\n"),
                            gpu::Tokens("Fused<Tuple<", whole.stored[0])};
  for (int input = 1; input < whole.op.inputs; ++input) fused.type.add(", ", whole.stored[input]);
  fused.type.add(">");
  for (const Binding& member : std::span(members_, ops_.size())) {
    const gpu::OperatorSource own = gpu::builtin_source(member.builtin().name, member.cast());
    fused.definition.add(own.definition);
    fused.type.add(", Member<", own.type, ", ", member.cast(), ">");
  }
  fused.type.add(">");
  return fused;
}

Problem Fusion::member_problem(const Problem& whole, int member) const {
  Problem own = whole;
  own.op = members_[member].typed().facts;
  int first = own.op.inputs;
  for (int before = 0; before < member; ++before) first += members_[before].typed().facts.outputs;
  std::copy_n(whole.arrays.operands + first, own.op.outputs, own.arrays.operands + own.op.inputs);
  std::copy_n(whole.stored + first, own.op.outputs, own.stored + own.op.inputs);
  std::fill_n(own.cast, own.op.inputs, members_[member].cast());
  put_parameter(member, own, 0);
  return own;
}

}  // namespace monofold::detail
