#include <monofold/accumulator.hpp>
#include <monofold/user_operator.hpp>

#include "accumulate/accumulation.hpp"

namespace monofold {

using detail::Accumulation;
using detail::OpName;

Accumulator::Accumulator(std::span<const Op> ops, int64_t offset, std::optional<DType> dtype) {
  std::vector<OpName> names;
  for (const Op op : ops) {
    ops_.push_back(detail::Builtin::casting(op));
    names.push_back(OpName::of(op));
  }
  state_ = std::make_unique<Accumulation>(std::move(names), dtype, offset);
}

Accumulator::Accumulator(const detail::Builtin& adopted, std::shared_ptr<const void> members,
                         const char* name, int64_t offset)
    : ops_{detail::make_op(adopted, members.get())},
      members_(std::move(members)),
      state_(std::make_unique<Accumulation>(std::vector{OpName::own(name)}, std::nullopt, offset)) {
}

Accumulator::Accumulator(const Accumulator& other)
    : ops_(other.ops_),
      members_(other.members_),
      state_(std::make_unique<Accumulation>(other.state_->copy())) {}

Accumulator& Accumulator::operator=(const Accumulator& other) { return *this = Accumulator(other); }
Accumulator::Accumulator(Accumulator&& other) noexcept = default;
Accumulator& Accumulator::operator=(Accumulator&& other) noexcept = default;
Accumulator::~Accumulator() = default;

int64_t Accumulator::offset() const { return state_->range().begin; }
int64_t Accumulator::count() const { return state_->range().length(); }

void Accumulator::update(const Device& device, std::span<const InputView> chunk) {
  state_->update(device, ops_, chunk);
}

void Accumulator::scan(const Device& device, std::span<const InputView> chunk,
                       std::span<const OutputView> outputs, bool exclusive) {
  state_->scan(device, ops_, chunk, outputs, exclusive);
}

void Accumulator::merge(const Accumulator& later) { state_->merge(ops_, *later.state_); }

void Accumulator::result(const Device& device, std::span<const OutputView> outputs) {
  state_->result(device, ops_, outputs);
}

std::string Accumulator::save() const { return state_->save(); }

Accumulator Accumulator::load(std::string_view saved) {
  Accumulation state = Accumulation::load(saved);
  Accumulator loaded(state.builtin_ops());
  *loaded.state_ = std::move(state);
  return loaded;
}

void Accumulator::restore(std::string_view saved) { state_->restore(saved); }

bool Accumulator::may_differ() const { return state_->may_differ(); }

}  // namespace monofold
