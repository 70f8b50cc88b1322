#include "runtime/cuda/tuned_kernels.hpp"

#include <monofold/error.hpp>

#include <cstdlib>

#include "core/message.hpp"

namespace monofold::detail::gpu {
namespace {

bool compiles_in_background() {
  const char* setting = std::getenv("MONOFOLD_COMPILE");
  const std::string_view mode = setting != nullptr && *setting != 0 ? setting : "background";
  if (mode != "background" && mode != "wait") {
    throw ValueError(join("MONOFOLD_COMPILE must be background or wait, but is ", mode));
  }
  return mode == "background";
}

}  // namespace

bool TunedKernels::can_do_without(const KernelSource& source) const {
  // A shape that keeps coming is a loop's, or a benchmark's warm-up, which should end at full
  // speed.
  constexpr int kMostCallsOfShape = 2;
  Context& context = queue_.context();
  // A graph would keep the general kernel for good.
  if (problem_.op.precompiled || !compiles_in_background() || queue_.capture().graph != nullptr ||
      context.progress(source) == Progress::compiled) {
    return false;
  }
  // The first call has to wait for one or the other.
  bool has_general = true;
  for (const KernelSource& general : general_()) {
    if (context.progress(general) != Progress::none) continue;
    context.start_compiling(general, {});
    has_general = false;
  }
  const Context::Shape shape{problem_.sequences(), problem_.length()};
  return has_general && context.start_compiling(source, shape) <= kMostCallsOfShape;
}

}  // namespace monofold::detail::gpu
