#include <monofold/error.hpp>
#include <monofold/reduce.hpp>

#include "builtins.hpp"
#include "cuda/reduce.hpp"
#include "make_problem.hpp"
#include "message.hpp"
#include "target.hpp"

namespace monofold {
namespace detail {
namespace {

void check_length(const Builtin& builtin, const InputView& x, AxisSet axes) {
  int64_t length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes[static_cast<std::size_t>(axis)]) length *= x.shape()[axis];
  }
  if (length < builtin.min_length) {
    throw ValueError(join(builtin.name, " needs an axis of length ", builtin.min_length,
                          " or more, but x of shape ", x.shape(), " gives it ", length));
  }
}

void check_outputs(const Builtin& builtin, const InputView& x, AxisSet axes,
                   std::span<const OutputView> outputs) {
  if (std::ssize(outputs) != builtin.output_count()) {
    throw ValueError(join(builtin.name, " has ", builtin.output_count(), " outputs, but out has ",
                          outputs.size()));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const char* name = builtin.output_names[i];
    const OutputView& out = outputs[i];
    check_dtype(name, out, builtin.result_type(static_cast<int>(i), x.dtype(), out.dtype()));
    check_shape(name, out, reduced_shape(x.shape(), axes, out.rank() == x.rank()));
    check_distinct_elements(name, out);
    check_disjoint(name, out, "x", x);
    for (std::size_t j = 0; j < i; ++j)
      check_disjoint(name, out, builtin.output_names[j], outputs[j]);
  }
}

void reduce_on(const Target& target, const Builtin& builtin, const InputView& x, const Axes& axes,
               std::span<const OutputView> outputs) {
  const AxisSet folded = check_axes(axes, x.rank());
  check_length(builtin, x, folded);
  check_outputs(builtin, x, folded, outputs);
  target.check_reaches("x", x);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    target.check_reaches(builtin.output_names[i], outputs[i]);
  }

  const DType cast = builtin.takes_dtype ? outputs[0].dtype() : x.dtype();
  Problem problem = make_problem(Family::reduce, builtin.on(cast).facts, {&x, 1}, folded, outputs);
  problem.cast[0] = cast;
  if (problem.sequences() == 0) return;
  if (target.queue() != nullptr) {
    gpu::reduce(*target.queue(), gpu::builtin_source(builtin.name, cast), problem);
  } else {
    builtin.on(cast).cpu_reduce(problem);
  }
}

}  // namespace

void reduce_to_host(const Device& device, Op op, const InputView& x, void* result, DType dtype) {
  const Target target(device);
  const auto reduce_into = [&](void* address) {
    const OutputView out(address, dtype, {}, {});
    reduce_on(target, Builtin::of(op), x, all_axes, {&out, 1});
  };
  const gpu::Queue* queue = target.queue();
  if (queue == nullptr) return reduce_into(result);

  queue->refuse_capture("a reduction that returns its value");
  gpu::Lease memory(*queue, {.plain_bytes = size_of(dtype)});
  reduce_into(memory.scratch().plain);
  queue->copy_to_host(result, memory.scratch().plain, static_cast<std::size_t>(size_of(dtype)));
}

}  // namespace detail

void reduce(const Device& device, Op op, const InputView& x, const Axes& axes,
            std::span<const OutputView> outputs) {
  detail::reduce_on(detail::Target(device), detail::Builtin::of(op), x, axes, outputs);
}

}  // namespace monofold
