#include "core/fusion.hpp"

#include <monofold/core/integers.hpp>
#include <monofold/error.hpp>
#include <monofold/user_operator.hpp>

#include <cstring>

#include "core/broadcast.hpp"
#include "core/message.hpp"

namespace monofold::detail {
namespace {

// In a Fused operator.
int member_bytes(const Op& op) {
  return round_up(static_cast<int>(Builtin::members_of(op).size()), kMemberBytes);
}

bool is_users(const Op& op) { return Builtin::of(op).user != nullptr; }

}  // namespace

gpu::OperatorSource source_of(const Binding& op) {
  const UserOperator* user = op.builtin().user;
  if (user == nullptr) return gpu::builtin_source(op.builtin().name, op.cast());
  if (user->definition != nullptr) return {gpu::Tokens(user->definition), gpu::Tokens(user->type)};
  if (user->kernels.all.empty()) {
    throw ValueError("device is a GPU, where your own operator needs a call that nvcc compiles");
  }
  return {gpu::Tokens(), gpu::Tokens(user->kernels)};
}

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
    members_[member] =
        Binding(builtin, elements, outputs[output].dtype(), Builtin::casts_to_output(ops[member]));
    for (int own = 0; own < builtin.output_count(); ++own, ++output) {
      output_names_[output] =
          ops.size() == 1 ? builtin.output_names[output] : numbered_outputs(kMaxOutputs)[output];
      if (builtin.is_index(own)) {
        is_index_[output] = true;
        check_index_dtype(output_names_[output], outputs[output]);
      } else {
        check_dtype(output_names_[output], outputs[output], members_[member].result(own));
      }
    }
  }
  if (ops.size() > 1 && std::ranges::any_of(ops, is_users)) check_sizes();
}

void Fusion::check_sizes() const {
  int state = 0;
  int parameters = 0;
  for (std::size_t member = 0; member < ops_.size(); ++member) {
    if (is_users(ops_[member])) state += members_[member].typed().facts.state_bytes;
    parameters += member_bytes(ops_[member]);
  }
  if (state > kLargestState) {
    throw ValueError(join("op has your own operators with states of ", state,
                          " bytes in all, but one pass takes at most ", kLargestState));
  }
  if (parameters > int{sizeof(Parameters)}) {
    throw ValueError(join("op has parameters of ", parameters,
                          " bytes in all, but one pass takes at most ", sizeof(Parameters)));
  }
}

void Fusion::check_indices_fit(std::span<const OutputView> outputs, int64_t length) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (is_index_[i]) detail::check_indices_fit(output_names_[i], outputs[i], length);
  }
}

const char* Fusion::input_name(std::size_t input) const {
  return members_[0].builtin().input_names[input];
}

void Fusion::put_parameters(int first, int end, Problem& problem) const {
  unsigned char* place = problem.arrays.parameters.bytes;
  for (const Op& op : ops_.first(static_cast<std::size_t>(end)).subspan(first)) {
    const std::span<const std::byte> members = Builtin::members_of(op);
    std::memcpy(place, members.data(), members.size());
    place += member_bytes(op);
  }
}

void Fusion::put_casts(int member, Problem& problem) const {
  if (!members_[member].casts()) return;
  std::fill_n(problem.cast, inputs(), members_[member].cast());
  if (members_[member].typed().facts.keeps_first_input_wide) problem.cast[0] = problem.stored[0];
}

Problem Fusion::make_problem(Family family, std::span<const InputView> inputs, AxisSet folded,
                             std::span<const OutputView> outputs, DenseCopies& copies,
                             const std::optional<InputView>& mask) const {
  // Plans need only a bound on the size of the whole state, as a Tuple pads it.
  const int alignment = size() > 1 && std::ranges::any_of(ops_, is_users) ? 16 : 8;
  OperatorFacts facts = members_[0].typed().facts;
  for (int member = 1; member < size(); ++member) {
    const OperatorFacts& next = members_[member].typed().facts;
    facts.state_bytes =
        round_up(facts.state_bytes, alignment) + round_up(next.state_bytes, alignment);
    facts.any_order = facts.any_order && next.any_order;
    facts.outputs += next.outputs;
    facts.plain_run_bytes = facts.rescue_bytes = 0;
  }
  if (size() > 1) facts.input_bytes = facts.inputs * size_of(common_type(inputs));
  std::vector<InputView> with_mask;
  if (mask) {
    with_mask.assign(inputs.begin(), inputs.end());
    with_mask.push_back(*mask);
    inputs = with_mask;
    facts.input_bytes += facts.input_bytes / facts.inputs;
    ++facts.inputs;
    facts.state_bytes = round_up(facts.state_bytes, 8) + (is_users(ops_[0]) ? 16 : alignment);
    facts.plain_run_bytes = facts.rescue_bytes = 0;
  }
  Problem problem = detail::make_problem(family, facts, inputs, folded, outputs, copies);
  if (size() == 1) put_casts(0, problem);
  put_parameters(0, size(), problem);
  return problem;
}

gpu::OperatorSource Fusion::source(const Problem& whole) const {
  if (size() == 1) return source_of(members_[0]);
  gpu::OperatorSource fused{gpu::Tokens("#include <monofold/ops/parts/fused.hpp>\n"),
                            gpu::Tokens("Fused<Tuple<", whole.stored[0])};
  for (int input = 1; input < inputs(); ++input) fused.type.add(", ", whole.stored[input]);
  fused.type.add(">");
  for (const Binding& member : std::span(members_, ops_.size())) {
    const gpu::OperatorSource own = source_of(member);
    fused.definition.add(own.definition);
    fused.type.add(", Member<", own.type, ", ",
                   member.casts() ? facts(member.cast()).spelling : "void", ">");
  }
  fused.type.add(">");
  return fused;
}

Problem Fusion::member_problem(const Problem& whole, int member) const {
  Problem own = whole;
  own.op = members_[member].typed().facts;
  int first = whole.op.inputs;
  for (int before = 0; before < member; ++before) first += members_[before].typed().facts.outputs;
  std::copy_n(whole.arrays.operands + first, own.op.outputs, own.arrays.operands + own.op.inputs);
  std::copy_n(whole.stored + first, own.op.outputs, own.stored + own.op.inputs);
  put_casts(member, own);
  put_parameters(member, member + 1, own);
  return own;
}

}  // namespace monofold::detail
