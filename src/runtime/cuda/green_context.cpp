#include "runtime/cuda/green_context.hpp"

#include <monofold/detail/plan/index_steps.hpp>
#include <monofold/detail/plan/tilings.hpp>

#include <map>

namespace monofold::detail::gpu {
namespace {

// `handle` is current. A context is queried only if it has to be, since it may be capturing.
bool is_green(api::Context handle, int ordinal) {
  if (driver().cuStreamGetGreenCtx == nullptr) return false;
  unsigned flags = 0;
  int has_primary = 0;
  MONOFOLD_CALL(cuDevicePrimaryCtxGetState, ordinal, &flags, &has_primary);
  if (has_primary == 0 || handle == primary_context(ordinal)) return false;
  const OutsideCapture outside;
  api::GreenContext green = nullptr;
  MONOFOLD_CALL(cuStreamGetGreenCtx, nullptr, &green);
  return green != nullptr;
}

// The driver answers only for a kernel. Any will do, if each block takes a whole multiprocessor.
int largest_cluster(const Context& context, api::Stream stream) {
  const KernelSource source("device/for_each", Tokens(), "ForEach", CheckIndices::kName);
  const std::string binary = compile_cached(source.tokens.text(), context.target);
  const OutsideCapture outside;
  const LoadedKernel kernel = load_kernel(binary, source.entry_point());
  const auto bytes = static_cast<unsigned>(allow_all_shared_memory(kernel, context.facts));
  const api::LaunchConfig config{
      {kMaxClusterSize, 1, 1}, {kStepThreads, 1, 1}, bytes, stream, nullptr, 0};
  int size = 0;
  MONOFOLD_CALL(cuOccupancyMaxPotentialClusterSize, &size, kernel.function, &config);
  return size;
}

ContextView describe(const ContextId& id, api::Stream stream) {
  if (!is_green(id.handle, current_device())) {
    auto* context = new Context(id);
    return {*context, context->facts};
  }
  ContextView view = [] {
    const api::Context primary = primary_context(current_device());
    const CurrentContext current(primary);
    return ContextView::of(primary, nullptr);
  }();
  api::Resource resource{};
  MONOFOLD_CALL(cuCtxGetDevResource, id.handle, &resource, api::kResourceMultiprocessors);
  GpuFacts& facts = view.facts;
  facts.multiprocessors = static_cast<int>(resource.multiprocessors);
  facts.has_clusters =
      facts.has_clusters && largest_cluster(view.context, stream) >= kMaxClusterSize;
  return view;
}

}  // namespace

const ContextView& ContextView::of(api::Context handle, api::Stream stream) {
  ContextId id{handle};
  MONOFOLD_CALL(cuCtxGetId, handle, &id.id);
  static std::mutex mutex;
  static auto& known = *new std::map<api::Id, ContextView>;
  std::unique_lock lock(mutex);
  if (const auto found = known.find(id.id); found != known.end()) return found->second;
  lock.unlock();
  const ContextView described = describe(id, stream);
  lock.lock();
  return known.try_emplace(id.id, described).first->second;
}

api::Context context_for(int ordinal) {
  const api::Context primary = primary_context(ordinal);
  api::Context current = nullptr;
  MONOFOLD_CALL(cuCtxGetCurrent, &current);
  int device = -1;
  const bool is_other = current != nullptr && current != primary &&
                        driver().cuCtxGetDevice(&device) == api::kSuccess && device == ordinal;
  return is_other && ContextView::of(current, nullptr).context.id.handle == primary ? current
                                                                                    : primary;
}

}  // namespace monofold::detail::gpu
