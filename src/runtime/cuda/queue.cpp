#include "runtime/cuda/queue.hpp"

#include <monofold/detail/plan/tuning.hpp>
#include <monofold/error.hpp>

#include <limits>

#include "core/message.hpp"
#include "runtime/cuda/event.hpp"

namespace monofold::detail::gpu {
namespace {

api::Context living_handle(const Context& context) {
  driver();  // which says so if this is a forked child
  if (context.id.is_alive()) return context.id.handle;
  throw CudaError(join("what this object kept on GPU ", context.ordinal,
                       " is gone, since its context has been reset or destroyed"));
}

}  // namespace

api::Context Queue::choose_context(const Cuda& cuda) {
  api::Context handle = nullptr;
  if (const auto stream = reinterpret_cast<std::uintptr_t>(cuda.stream);
      stream > api::kPerThreadStream) {
    // The driver takes any other handle for an address, and crashes on a stream's number.
    constexpr std::uintptr_t kLowestAddress = 1 << 16;
    if (stream < kLowestAddress || stream % alignof(void*) != 0 || stream >> 63 != 0) {
      throw ValueError(join("stream is ", stream, ", which is not the handle of a CUDA stream"));
    }
    MONOFOLD_CALL(cuStreamGetCtx, cuda.stream, &handle);
  } else if (cuda.ordinal < 0) {
    MONOFOLD_CALL(cuCtxGetCurrent, &handle);
  }
  return handle != nullptr ? handle : context_for(std::max(cuda.ordinal, 0));
}

Queue::Queue(const Cuda& cuda, api::Context handle)
    : current_(handle),
      view_(ContextView::of(handle, cuda.stream)),
      stream_(cuda.stream),
      allocator_(cuda.allocator) {
  if (cuda.ordinal >= 0 && cuda.ordinal != context().ordinal) {
    throw ValueError(join("stream belongs to GPU ", context().ordinal, ", but the call is for GPU ",
                          cuda.ordinal));
  }
}

Queue::Queue(const Context& context)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver names this stream by a number
    : Queue({.stream = reinterpret_cast<Stream>(api::kPerThreadStream)}, living_handle(context)) {}

api::Id Queue::stream_id() const {
  if (stream_id_) return *stream_id_;
  api::Id id = 0;
  MONOFOLD_CALL(cuStreamGetId, stream_, &id);
  return stream_id_.emplace(id);
}

Capture Queue::capture() const {
  if (capture_) return *capture_;
  int status = api::kCaptureStatusNone;
  Capture capture{};
  MONOFOLD_CALL(cuStreamGetCaptureInfo_v2, stream_, &status, &capture.id, &capture.graph, nullptr,
                nullptr);
  if (status == api::kCaptureStatusNone) return capture_.emplace(Capture{});
  if (status != api::kCaptureStatusActive)
    throw CudaError("the stream's graph capture has already failed");
  return capture_.emplace(capture);
}

void Queue::refuse_capture(std::string_view what) const {
  if (capture().graph != nullptr) throw Error(join(what, " cannot be captured in a graph"));
}

void Queue::hold(std::shared_ptr<const void> object) const {
  if (const api::Graph graph = capture().graph) return keep_for_graph(graph, std::move(object));
  held_.push_back(std::move(object));
}

void Queue::hand_over_held() noexcept {
  try {
    keep_for_stream(context().id, stream_, std::make_shared<decltype(held_)>(held_));
  } catch (...) {
    try {
      wait();
    } catch (...) {  // NOLINT(bugprone-empty-catch): work that has failed is over too
    }
  }
}

std::shared_ptr<void> Queue::borrow(std::size_t bytes) const {
  std::shared_ptr<void> loan = lender != nullptr ? lender.load()->lend(*this, bytes) : nullptr;
  if (loan == nullptr) throw;
  hold(loan);
  return loan;
}

void Queue::launch(LoadedKernel kernel, const Launch& launch, const void* arguments) const {
  if (launch.blocks > std::numeric_limits<int>::max()) {
    throw ValueError(
        join("the input needs ", launch.blocks, " blocks, more than one launch can have"));
  }
  api::LaunchAttribute attributes[2];
  unsigned count = 0;
  if (context().overlaps_launches && kernel.follows_previous && tuning().overlap_launches != 0) {
    attributes[count++] = {api::kLaunchOverlapPrevious, {1}};
  }
  if (launch.cluster_size > 1) {
    attributes[count++] = {api::kLaunchClusterDimension,
                           {static_cast<unsigned>(launch.cluster_size), 1, 1}};
  }
  const api::LaunchConfig config{{static_cast<unsigned>(launch.blocks), 1, 1},
                                 {static_cast<unsigned>(launch.threads), 1, 1},
                                 static_cast<unsigned>(launch.shared_bytes),
                                 stream_,
                                 attributes,
                                 count};
  void* parameters[] = {const_cast<void*>(arguments)};
  // A kernel's first launch may need memory for its threads' stacks.
  context().with_free_room(
      [&] { MONOFOLD_CALL(cuLaunchKernelEx, &config, kernel.function, parameters, nullptr); });
}

void Queue::clear(void* memory, std::size_t bytes) const {
  if (bytes > 0) MONOFOLD_CALL(cuMemsetD8Async, to_address(memory), 0, bytes, stream_);
}

void Queue::precede(Stream later) const {
  Event event(context().id);
  event.record(stream_);
  event.precede(later);
}

void Queue::copy(void* to, const void* from, std::size_t bytes) const {
  if (bytes > 0) MONOFOLD_CALL(cuMemcpyAsync, to_address(to), to_address(from), bytes, stream_);
}

void Queue::wait() const {
  const OutsideCapture outside;
  MONOFOLD_CALL(cuStreamSynchronize, stream_);
}

void Queue::copy_to_host(void* to, const void* from, std::size_t bytes) const {
  const OutsideCapture outside;
  copy(to, from, bytes);
  wait();
}

}  // namespace monofold::detail::gpu
