// Every kernel gives the same bits, so a call need not wait for the one that is tuned to its shape.
// It runs on a general kernel, which takes any shape, while the tuned one compiles.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/plan/tuning.hpp>

#include <functional>
#include <vector>

#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {

class TunedKernels {
 public:
  // `general` lists the kernels that the call's operator and types fall back on.
  TunedKernels(const Queue& queue, const Problem& problem,
               std::function<std::vector<KernelSource>()> general)
      : queue_(queue), problem_(problem), general_(std::move(general)) {}

  // Nothing if the call is to use the general kernels. A call asks for all its kernels before it
  // launches any, so that they compile side by side.
  std::optional<LoadedKernel> find(const KernelSource& source) const {
    if (tuning().only_general_kernels != 0 && !problem_.op.precompiled) return std::nullopt;
    if (const auto kernel = queue_.context().loaded(source)) return kernel;
    if (can_do_without(source)) return std::nullopt;
    return queue_.context().kernel(source);
  }

 private:
  bool can_do_without(const KernelSource& source) const;

  const Queue& queue_;
  const Problem& problem_;
  std::function<std::vector<KernelSource>()> general_;
};

}  // namespace monofold::detail::gpu
