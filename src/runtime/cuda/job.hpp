// Names a problem's operator and arrays to a kernel, and launches it on them.
#pragma once

#include <monofold/detail/plan/access.hpp>
#include <monofold/error.hpp>

#include "core/message.hpp"
#include "runtime/cuda/tuned_kernels.hpp"

namespace monofold::detail::gpu {

inline constexpr const char* kJobNames[] = {"Job<", "TileJob<Job<"};
inline constexpr const char* kAccessNames[] = {
    "Access::aligned", "Access::shifted", "Access::strided", "Access::nested", "Access::constant"};

inline Tokens job_type(const OperatorSource& op, const Problem& problem, const Accesses& accesses) {
  Tokens type(Enumerator(kJobNames, problem.is_tiles), op.type);
  for (int i = 0; i < problem.op.inputs; ++i) {
    type.add(i > 0 ? ", Read<" : ", Tuple<Read<", problem.stored[i], ", ", problem.cast[i], ", ",
             Enumerator(kAccessNames, accesses[static_cast<std::size_t>(i)]), ">");
  }
  for (int i = problem.op.inputs; i < problem.operand_count(); ++i) {
    type.add(i > problem.op.inputs ? ", " : ">, Tuple<", problem.stored[i]);
  }
  type.add(problem.is_tiles ? ">>>" : ">>");
  return type;
}

// Only a broadcast array comes near. Plans count the parts of a sequence in 32 bits.
inline void check_length(const Problem& problem) {
  if (problem.length() > int64_t{1} << 38) {
    throw ValueError(join("x has ", problem.length(),
                          " elements for each result, but a GPU takes at most 2^38"));
  }
}

template <class Plan>
void run(const Queue& queue, LoadedKernel kernel, const Problem& problem, const Plan& plan) {
  KernelArguments<decltype(plan.tiling)> arguments{plan.tiling, {}, problem.arrays};
  queue.launch_with_scratch(kernel, plan.launch, arguments);
}

template <class Plan>
void run(const Queue& queue, const KernelSource& source, const Problem& problem, const Plan& plan) {
  run(queue, queue.context().kernel(source), problem, plan);
}

// False if the call is to use its general kernels.
template <class Plan>
bool try_run(const Queue& queue, const TunedKernels& tuned, const KernelSource& source,
             const Problem& problem, const Plan& plan) {
  const auto kernel = tuned.find(source);
  if (kernel) run(queue, *kernel, problem, plan);
  return kernel.has_value();
}

}  // namespace monofold::detail::gpu
