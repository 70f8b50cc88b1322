#include "accumulate/accumulation.hpp"

#include <monofold/user_operator.hpp>

#include <charconv>

#include "accumulate/migration.hpp"
#include "accumulate/streaming.hpp"
#include "core/broadcast.hpp"
#include "core/dense_copies.hpp"
#include "core/message.hpp"
#include "core/operands.hpp"

namespace monofold::detail {
namespace {

// Where the arrays are that only have types and shapes.
alignas(16) char nowhere[16];

OutputView blank(DType dtype, const Dims& shape) {
  Dims strides = shape;
  for (int axis = 0; axis < shape.size(); ++axis) strides[axis] = 0;
  return {nowhere, dtype, shape, strides};
}

std::string describe(const std::vector<OpName>& names) {
  std::string text;
  for (const OpName& op : names) {
    text += join(text.empty() ? "" : ", ", op.is_own ? "your own " : "", op.name);
    if (const char* name = op.is_own ? nullptr : Builtin::of(Op(op.name)).public_parameter()) {
      char digits[32];
      text += join(
          "(", name, "=",
          std::string_view(digits, std::to_chars(digits, std::end(digits), op.parameter).ptr), ")");
    }
  }
  return text;
}

std::string describe(std::span<const DType> types) {
  std::string text;
  for (const DType dtype : types) text += join(text.empty() ? "" : ", ", dtype);
  return text;
}

std::string describe(std::optional<DType> chosen) {
  return chosen ? join("dtype=", *chosen) : "no dtype";
}

// Kernels that nvcc has compiled take no other types.
void check_precompiled_types(const Fusion& fusion, std::span<const InputView> inputs) {
  if (!fusion[0].typed().facts.precompiled) return;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_dtype("chunk", inputs[i], fusion[0].builtin().user->stored[i]);
  }
}

// So that memory does not run out between one operator and the next.
void reserve_all(std::span<Summary> summaries, const Target& target, int64_t more) {
  for (Summary& summary : summaries) summary.reserve(target, more);
}

}  // namespace

Op OpName::builtin() const {
  const bool has_parameter = Builtin::of(Op(name)).public_parameter() != nullptr;
  return Builtin::casting(has_parameter ? Op(name, parameter) : Op(name));
}

std::vector<InputView> Accumulation::Form::blank_inputs() const {
  Dims one_row{1};
  for (const int64_t extent : shape) one_row.push_back(extent);
  std::vector<InputView> inputs;
  for (const DType dtype : types) inputs.push_back(blank(dtype, one_row));
  return inputs;
}

Accumulation::Accumulation(std::vector<OpName> names, std::optional<DType> chosen, int64_t offset)
    : names_(std::move(names)), chosen_(chosen), range_{offset, offset} {
  if (offset < 0 || offset > kLastPosition) {
    throw ValueError(join("offset must be from 0 to 2^62, but is ", offset));
  }
  std::vector<Op> builtins;
  for (const OpName& op : names_) {
    if (!op.is_own) builtins.push_back(op.builtin());
  }
  if (builtins.size() < names_.size()) return;
  check_fusable(builtins, builtins.empty() ? 1 : Builtin::of(builtins[0]).input_names.size());
  if (chosen && std::ranges::none_of(builtins, [](Op op) { return Builtin::of(op).takes_dtype; })) {
    throw TypeError(join("dtype is given, but ", builtins[0].name(), " takes none"));
  }
}

Accumulation Accumulation::copy() const {
  check_sound();
  Accumulation copy(names_, chosen_, range_.begin);
  copy.range_ = range_;
  copy.form_ = form_;
  copy.may_differ_ = may_differ_;
  const Target target(context());
  for (const Summary& summary : summaries_) {
    copy.summaries_.push_back(summary.copy_to(target, range_.length()));
  }
  return copy;
}

std::vector<Op> Accumulation::builtin_ops() const {
  std::vector<Op> ops;
  for (const OpName& op : names_) {
    if (op.is_own) {
      throw ValueError(join("the saved Accumulator is of your own ", op.name,
                            ", whose code it does not hold: that operator must be given"));
    }
    ops.push_back(op.builtin());
  }
  return ops;
}

std::vector<OutputView> Accumulation::blank_outputs(std::span<const Op> ops,
                                                    std::span<const InputView> inputs,
                                                    const Dims& shape,
                                                    std::span<const OutputView> given) const {
  std::vector<OutputView> outputs;
  for (const Op op : ops) {
    const Binding binding(Builtin::of(op), common_type(inputs), chosen_);
    for (int i = 0; i < Builtin::of(op).output_count(); ++i) {
      const DType dtype = binding.result(i);
      // PyTorch has its sums of unsigned integers in int64, whose bits are the same.
      if (const std::size_t at = outputs.size();
          at < given.size() && !Builtin::of(op).is_index(i) &&
          (chosen_ || dtype != DType::uint64 || given[at].dtype() != DType::int64)) {
        check_dtype("out", given[at], dtype);
      }
      outputs.push_back(blank(dtype, shape));
    }
  }
  return outputs;
}

void Accumulation::check_sound(const char* who) const {
  if (is_spoiled_)
    throw Error(join(who, " was left part-way through a chunk by an earlier failure"));
}

void Accumulation::check_may_change() const {
  if (is_advancing_) throw Error("the Accumulator cannot be changed while it takes in a chunk");
}

void Accumulation::check_starts_at_zero(const char* call) const {
  if (range_.begin == 0) return;
  throw ValueError(join(call, " needs a range that starts at 0, but this one has offset ",
                        range_.begin, ": merge it into the one before it"));
}

void Accumulation::check_same_ops(const Accumulation& other, const char* who) const {
  if (other.names_ != names_) {
    throw ValueError(join(who, " has the operator ", describe(other.names_),
                          ", but this Accumulator has ", describe(names_)));
  }
  if (other.chosen_ != chosen_) {
    throw TypeError(join(who, " has ", describe(other.chosen_), ", but this Accumulator has ",
                         describe(chosen_)));
  }
}

void Accumulation::check_form(const Form& form, const char* who) const {
  if (!form_) return;
  if (form.types != form_->types) {
    throw TypeError(join(who, " has dtype ", describe(form.types), ", but the earlier chunks had ",
                         describe(form_->types)));
  }
  if (form.shape != form_->shape) {
    throw ValueError(join(who, " has shape ", form.shape,
                          " after axis 0, but the earlier chunks had ", form_->shape));
  }
}

// Only a saved Accumulator can be wrong about them.
void Accumulation::check_states(const Fusion& fusion) const {
  for (std::size_t i = 0; i < summaries_.size(); ++i) {
    const int bytes = fusion[static_cast<int>(i)].typed().facts.state_bytes;
    Summary& summary = summaries_[i];
    // Only now is it known what a user's expressions compile to.
    if (names_[i].name.starts_with("Operator ") && summary.state_bytes() == 4 && bytes == 8) {
      std::string states(static_cast<std::size_t>(summary.packed_bytes()), 0);
      summary.pack(states.data());
      summary =
          Summary::unpack(summary.sequences(), bytes, range_, widened_integers(states).data());
    }
    if (summary.state_bytes() == bytes) continue;
    throw ValueError(join("the Accumulator was saved with states of ", summary.state_bytes(),
                          " bytes, but ", names_[i].name, " has states of ", bytes));
  }
}

template <class Work>
void Accumulation::advance(std::vector<Summary>& summaries, const Work& work) {
  is_advancing_ = true;
  try {
    work();
  } catch (...) {
    is_advancing_ = false;
    is_spoiled_ = !summaries_.empty() && summaries_[0].range().end != range_.end;
    throw;
  }
  is_advancing_ = false;
  range_ = summaries[0].range();
}

void Accumulation::update(const Device& device, std::span<const Op> ops,
                          std::span<const InputView> chunk) {
  take_chunk(device, ops, chunk, std::nullopt, false);
}

void Accumulation::scan(const Device& device, std::span<const Op> ops,
                        std::span<const InputView> chunk, std::span<const OutputView> outputs,
                        bool exclusive) {
  check_starts_at_zero("scan");
  take_chunk(device, ops, chunk, outputs, exclusive);
}

void Accumulation::take_chunk(const Device& device, std::span<const Op> ops,
                              std::span<const InputView> chunk,
                              std::optional<std::span<const OutputView>> outputs, bool exclusive) {
  check_sound();
  check_may_change();
  const Target target(device, Target::MayStream{});
  if (target.queue() != nullptr) {
    target.queue()->refuse_capture("an Accumulator, which counts its chunks on the host,");
  }
  check_fusable(ops, chunk.size());
  std::vector<InputView> stretched;
  if (chunk.size() > 1) chunk = stretched = broadcast(chunk, Builtin::of(ops[0]).input_names);
  const Dims& shape = chunk[0].shape();
  if (shape.size() == 0) throw ValueError("chunk must have an axis 0, but has shape ()");
  if (shape[0] > kLastPosition - range_.end)
    throw ValueError("chunk would end after position 2^62");
  Form form{{}, reduced_shape(shape, 1, false)};
  for (const InputView& input : chunk) form.types.push_back(input.dtype());
  check_form(form, "chunk");

  const std::span<const OutputView> written = outputs.value_or(std::span<const OutputView>{});
  const std::vector<OutputView> blanks = blank_outputs(ops, chunk, form.shape, written);
  const Fusion fusion(ops, chunk, outputs.value_or(blanks));
  check_precompiled_types(fusion, chunk);
  check_states(fusion);
  for (std::size_t i = 0; i < written.size(); ++i)
    check_shape(fusion.output_name(i), written[i], shape);
  fusion.check_indices_fit(written, range_.end + shape[0]);
  check_operands(target, fusion, chunk, written,
                 {ops.size() == 1 && !exclusive, chunk.size() == 1 ? "chunk" : nullptr});
  DenseCopies copies(target);
  Problem problem = fusion.make_problem(outputs ? Family::chunk_scan : Family::chunk_reduce, chunk,
                                        1, outputs.value_or(blanks), copies);
  problem.exclusive = exclusive;

  std::vector<Summary> first;
  for (int i = 0; !form_ && i < fusion.size(); ++i) {
    first.emplace_back(problem.sequences(), fusion[i].typed().facts.state_bytes, range_.begin);
  }
  std::vector<Summary>& summaries = form_ ? summaries_ : first;
  advance(summaries, [&] {
    if (target.through() != nullptr && chunk[0].size() > 0) {
      return stream(*target.through(), outputs ? Streamed::scan : Streamed::reduction, fusion,
                    problem, summaries);
    }
    if (problem.length() > 0) reserve_all(summaries, target, problem.length());
    for (int i = 0; i < fusion.size(); ++i) {
      Summary& summary = summaries[static_cast<std::size_t>(i)];
      const Problem own = fusion.member_problem(problem, i);
      outputs ? summary.scan(target, fusion[i], own) : summary.append(target, fusion[i], own);
    }
  });
  if (!form_) {
    form_ = std::move(form);
    summaries_ = std::move(first);
  }
  copies.write_back();
}

void Accumulation::check_merge(const Accumulation& later) const {
  check_sound();
  check_may_change();
  later.check_sound("later");
  check_same_ops(later, "later");
  if (later.form_) check_form(*later.form_, "later");
  if (const int64_t gap = later.range_.begin - range_.end; gap != 0) {
    throw ValueError(
        join("later starts at ", later.range_.begin, ", but this range ends at ", range_.end,
             gap > 0 ? ": there is a gap of " : ": there is an overlap of ", std::abs(gap)));
  }
}

void Accumulation::merge(std::span<const Op> ops, const Accumulation& later) {
  check_merge(later);
  if (!later.form_ || (form_ && later.range_.length() == 0)) return;
  if (range_.length() == 0) {
    *this = later.copy();
    return;
  }
  const std::vector<InputView> inputs = later.form_->blank_inputs();
  const std::vector<OutputView> outputs = blank_outputs(ops, inputs, later.form_->shape);
  const Fusion fusion(ops, inputs, outputs);
  check_precompiled_types(fusion, inputs);
  check_states(fusion);
  later.check_states(fusion);
  may_differ_ = may_differ_ || later.may_differ_;
  const Target target(context());
  DenseCopies none(target);
  const Problem problem = fusion.make_problem(Family::chunk_reduce, inputs, 1, outputs, none);
  reserve_all(summaries_, target, later.range_.length());
  advance(summaries_, [&] {
    for (int i = 0; i < fusion.size(); ++i) {
      const auto member = static_cast<std::size_t>(i);
      summaries_[member].merge(target, fusion[i], fusion.member_problem(problem, i),
                               later.summaries_[member]);
    }
  });
}

const Accumulation::Form& Accumulation::result_form() const {
  check_sound();
  check_starts_at_zero("result");
  if (!form_) throw ValueError("result needs a chunk first, to know its type and shape");
  return *form_;
}

void Accumulation::result(const Device& device, std::span<const Op> ops,
                          std::span<const OutputView> outputs) {
  const Form& form = result_form();
  for (const Op op : ops) {
    if (const int least = Builtin::of(op).min_length; range_.end < least) {
      throw ValueError(join(op.name(), " needs an axis of length ", least,
                            " or more, but the chunks give it ", range_.end));
    }
  }
  // After a streamed chunk, the totals are in host memory too.
  const Target target(device, Target::MayStream{});
  if (target.queue() != nullptr) target.queue()->refuse_capture("an Accumulator's result");
  const std::vector<InputView> inputs = form.blank_inputs();
  blank_outputs(ops, inputs, form.shape, outputs);
  const Fusion fusion(ops, inputs, outputs);
  check_precompiled_types(fusion, inputs);
  check_states(fusion);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    check_shape(fusion.output_name(i), outputs[i], form.shape);
  fusion.check_indices_fit(outputs, range_.end);
  check_operands(target, fusion, {}, outputs);
  DenseCopies copies(target);
  const Problem problem = fusion.make_problem(Family::chunk_reduce, inputs, 1, outputs, copies);
  for (int i = 0; i < fusion.size(); ++i) {
    summaries_[static_cast<std::size_t>(i)].finish(target, fusion[i],
                                                   fusion.member_problem(problem, i));
  }
  copies.write_back();
}

}  // namespace monofold::detail
