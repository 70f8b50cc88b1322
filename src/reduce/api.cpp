#include <monofold/error.hpp>
#include <monofold/reduce.hpp>

#include <cstring>

#include "accumulate/streaming.hpp"
#include "core/broadcast.hpp"
#include "core/dense_copies.hpp"
#include "core/fusion.hpp"
#include "core/message.hpp"
#include "core/operands.hpp"
#include "reduce/cpu.hpp"
#include "reduce/cuda.hpp"
#include "reduce/function.hpp"
#include "reduce/masking.hpp"

namespace monofold {
namespace detail {
namespace {

void reduce_on_cpu(const Fusion& fusion, const Problem& whole) {
  if (fusion.size() == 1) {
    const cpu::Reduction only{&whole, fusion[0].typed().cpu};
    return cpu::reduce({&only, 1});
  }
  cpu::Reduction reductions[kMaxOutputs];
  std::vector<Problem> problems;
  problems.reserve(static_cast<std::size_t>(fusion.size()));
  for (int i = 0; i < fusion.size(); ++i) {
    reductions[i] = {&problems.emplace_back(fusion.member_problem(whole, i)),
                     fusion[i].typed().cpu};
  }
  cpu::reduce({reductions, problems.size()});
}

void reduce_on(const Target& target, std::span<const Op> ops, std::span<const InputView> inputs,
               const Axes& axes, std::span<const OutputView> outputs,
               const ReduceOptions& options = {}) {
  const Fusion fusion(ops, inputs, outputs);
  std::vector<InputView> stretched;
  if (inputs.size() > 1) inputs = stretched = broadcast(inputs, fusion[0].builtin().input_names);
  const Dims& shape = inputs[0].shape();
  const AxisSet folded = check_axes(axes, shape.size());
  const bool has_options = options.where || options.initial;
  has_options ? check_options(ops, shape, options) : void(check_folded_length(ops, shape, folded));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool keeps_axes = outputs[i].rank() == shape.size();
    check_shape(fusion.output_name(i), outputs[i], reduced_shape(shape, folded, keeps_axes));
  }
  check_operands(target, fusion, inputs, outputs);

  if (has_options) return reduce_with_options(target, ops, inputs, folded, outputs, options);

  DenseCopies copies(target);
  const Problem problem = fusion.make_problem(Family::reduce, inputs, folded, outputs, copies);
  fusion.check_indices_fit(outputs, problem.length());
  if (problem.sequences() == 0) return;
  if (target.through() != nullptr) {
    stream(*target.through(), Streamed::reduction, fusion, problem);
  } else if (target.queue() != nullptr) {
    gpu::reduce(*target.queue(), fusion.source(problem), problem);
  } else {
    reduce_on_cpu(fusion, problem);
  }
  copies.write_back();
}

}  // namespace

int64_t check_folded_length(std::span<const Op> ops, const Dims& shape, AxisSet axes) {
  int64_t length = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    // Broadcasting may give a shape that no view can have, which is refused later.
    if (axes[static_cast<std::size_t>(axis)] &&
        __builtin_mul_overflow(length, shape[axis], &length))
      return INT64_MAX;
  }
  for (const Op op : ops) {
    if (const int least = Builtin::of(op).min_length; length < least) {
      throw ValueError(join(op.name(), " needs an axis of length ", least,
                            " or more, but x of shape ", shape, " gives it ", length));
    }
  }
  return length;
}

void reduce_to_host(const Device& device, Op op, std::span<const InputView> inputs,
                    std::span<const OutputView> results, const ReduceOptions& options) {
  const Target target(device, Target::MayStream{});
  const gpu::Queue* queue = target.queue();
  if (queue == nullptr) return reduce_on(target, {&op, 1}, inputs, all_axes, results, options);

  queue->refuse_capture("a reduction that returns its value");
  // The widest come first, so each is aligned and no unwritten byte is copied.
  constexpr int kWidest = 16;
  std::array<int, kMaxOutputs> offsets{};
  int bytes = 0;
  for (int size = kWidest; size > 0; size /= 2) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (size_of(results[i].dtype()) == size) offsets[i] = bytes, bytes += size;
    }
  }
  gpu::Lease memory(*queue, {.plain_bytes = bytes});
  auto* slots = static_cast<char*>(memory.scratch().plain);
  std::vector<OutputView> outputs;
  for (const OutputView& result : results)
    outputs.emplace_back(slots + offsets[outputs.size()], result.dtype(), Dims{}, Dims{});
  reduce_on(target, {&op, 1}, inputs, all_axes, outputs, options);
  char copy[kMaxOutputs * kWidest];
  queue->copy_to_host(copy, slots, static_cast<std::size_t>(bytes));
  for (std::size_t i = 0; i < results.size(); ++i)
    std::memcpy(results[i].data(), copy + offsets[i], size_of(results[i].dtype()));
}

}  // namespace detail

void reduce(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
            const Axes& axis, std::span<const OutputView> outputs, const ReduceOptions& options) {
  const detail::Target target(device, detail::Target::MayStream{});
  detail::reduce_on(target, ops, inputs, axis, outputs, options);
}

void vecdot(const Device& device, const InputView& x, const InputView& y, int64_t axis,
            const OutputView& out) {
  const Op op = "vecdot";
  reduce(device, std::span(&op, 1), detail::align_vectors(x, y, axis), axis, {&out, 1});
}

}  // namespace monofold
