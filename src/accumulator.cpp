#include <monofold/cpu/scan.hpp>
#include <monofold/error.hpp>
#include <monofold/scan.hpp>

#include <utility>
#include <vector>

#include "checked_scan.hpp"
#include "cuda/scan.hpp"
#include "message.hpp"

namespace monofold {

// The totals of the whole subtrees so far, one for each height, where the chunks are.
struct Accumulator::Carry {
  Carry(const detail::Target& target, const detail::Problem& problem)
      : input(problem.stored[0]), output(problem.stored[1]), context(target.context()) {
    const int bytes = detail::kCarryStates * problem.op.state_bytes;
    if (target.queue() != nullptr) {
      on_gpu.emplace(*target.queue(), bytes);
    } else {
      on_host.resize(static_cast<std::size_t>(bytes));
    }
  }

  DType input;
  DType output;
  const detail::gpu::Context* context;
  std::vector<std::byte> on_host;
  std::optional<detail::gpu::ScanCarry> on_gpu;
};

Accumulator::Accumulator(Op op) : op_(op) {
  const detail::Builtin& builtin = detail::Builtin::of(op);
  if (builtin.input_count() != 1 || builtin.output_count() != 1) {
    throw ValueError(
        detail::join("op must take one array and give one, which ", op.name(), " does not"));
  }
}

Accumulator::Accumulator(Accumulator&& other) noexcept
    : op_(other.op_), count_(std::exchange(other.count_, 0)), carry_(std::move(other.carry_)) {}

Accumulator& Accumulator::operator=(Accumulator&& other) noexcept {
  op_ = other.op_;
  count_ = std::exchange(other.count_, 0);
  carry_ = std::move(other.carry_);
  return *this;
}

Accumulator::~Accumulator() = default;

void Accumulator::scan(const Device& device, const InputView& chunk, const OutputView& out) {
  using namespace detail;
  const Target target(device);
  const gpu::Queue* queue = target.queue();
  if (queue != nullptr)
    queue->refuse_capture("an Accumulator, which counts its chunks on the host,");
  if (count_ > 0) {
    check_dtype("chunk", chunk, carry_->input);
    check_dtype("out", out, carry_->output);
    if (target.context() != carry_->context) {
      throw ValueError(join("chunk is on ", Target::describe(target.context()),
                            ", but the earlier chunks were on ",
                            Target::describe(carry_->context)));
    }
  }
  if (chunk.rank() != 1)
    throw ValueError(join("chunk must be a vector, but has shape ", chunk.shape()));
  CheckedScan checked(target, {&op_, 1}, {.arrays = {&chunk, 1}, .name = "chunk"}, 0, {&out, 1},
                      {});
  Problem& problem = checked.problem;
  problem.arrays.layout.first_index = count_;
  if (problem.length() == 0) return;

  if (count_ == 0) carry_ = std::make_unique<Carry>(target, problem);
  if (carry_->on_gpu) {
    gpu::scan_chunk(*queue, checked.fusion.source(problem), problem, *carry_->on_gpu);
  } else {
    const TypedBuiltin& typed = checked.fusion[0].typed();
    cpu::scan(problem, *typed.cpu_scan, *typed.cpu_reduce, carry_->on_host.data());
  }
  count_ += problem.length();
}

}  // namespace monofold
