#include <monofold/error.hpp>
#include <monofold/scan.hpp>

#include <utility>
#include <vector>

#include "builtins.hpp"
#include "cuda/scan.hpp"
#include "make_problem.hpp"
#include "message.hpp"
#include "target.hpp"

namespace monofold {
namespace detail {
namespace {

bool are_same_elements(const InputView& a, const InputView& b) {
  return a.data() == b.data() && size_of(a.dtype()) == size_of(b.dtype()) &&
         (a.size() == 1 || a.byte_strides() == b.byte_strides());
}

Problem check_scan(const Target& target, const Builtin& builtin, std::string_view name,
                   const InputView& x, int64_t axis, const OutputView& out) {
  if (x.rank() != 1) throw ValueError(join(name, " must be a vector, but has shape ", x.shape()));
  check_axis(axis, x.rank());
  check_shape("out", out, x.shape());
  check_distinct_elements("out", out);
  if (!are_same_elements(out, x)) check_disjoint("out", out, name, x);
  target.check_reaches(name, x);
  target.check_reaches("out", out);

  Problem problem =
      make_problem(Family::scan, builtin.on(out.dtype()).facts, {&x, 1}, 1, {&out, 1});
  problem.cast[0] = out.dtype();
  return problem;
}

}  // namespace
}  // namespace detail

void cumsum(const Device& device, const InputView& x, int64_t axis, const OutputView& out) {
  using namespace detail;
  const Target target(device);
  const Builtin& builtin = Builtin::of("sum");
  const Problem problem = check_scan(target, builtin, "x", x, axis, out);
  if (problem.length() == 0) return;
  if (target.queue() != nullptr) {
    gpu::scan(*target.queue(), gpu::builtin_source(builtin.name, out.dtype()), problem, nullptr);
  } else {
    builtin.on(out.dtype()).cpu_scan(problem, nullptr);
  }
}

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
  if (detail::Builtin::of(op).name != std::string_view("sum")) {
    throw ValueError(detail::join("op '", op.name(), "' has no scan"));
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
  const Builtin& builtin = Builtin::of(op_);
  Problem problem = check_scan(target, builtin, "chunk", chunk, 0, out);
  problem.arrays.layout.first_index = count_;
  if (problem.length() == 0) return;

  if (count_ == 0) carry_ = std::make_unique<Carry>(target, problem);
  if (carry_->on_gpu) {
    gpu::scan(*queue, gpu::builtin_source(builtin.name, out.dtype()), problem, &*carry_->on_gpu);
  } else {
    builtin.on(out.dtype()).cpu_scan(problem, carry_->on_host.data());
  }
  count_ += problem.length();
}

}  // namespace monofold
