// What a context's handle stands for. A green context is a part of a GPU's multiprocessors, and
// shares all else with the primary context, which outlives it.
#pragma once

#include "runtime/cuda/context.hpp"

namespace monofold::detail::gpu {

struct ContextView {
  // `handle` is current, and the stream is one of its own.
  static const ContextView& of(api::Context handle, api::Stream stream);

  Context& context;
  GpuFacts facts;
};

// The context whose default streams a call for this GPU means: the thread's current one if that is
// a green one of the GPU's, and else the primary one.
api::Context context_for(int ordinal);

}  // namespace monofold::detail::gpu
