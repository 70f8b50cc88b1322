#include "other_streams.hpp"

#include <monofold/error.hpp>

#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

using detail::gpu::Queue;

Cuda cuda_of(uint64_t stream, int gpu) { return {.stream = to_stream(stream), .ordinal = gpu}; }

bool is_legacy(uint64_t stream) { return stream < detail::api::kPerThreadStream; }

// The legacy stream is out of use while one that it would wait for is capturing.
bool is_in_use(const Queue& legacy) {
  try {
    legacy.capture();
    return true;
  } catch (const CudaError&) {
    return false;
  }
}

}  // namespace

std::size_t OtherStreams::follow(uint64_t own) {
  const auto known = std::ranges::find(others_, own, &Other::stream);
  if (known != others_.end()) return static_cast<std::size_t>(known - others_.begin());

  const detail::gpu::Capture call = Queue(cuda_of(stream_, gpu_)).capture();
  const Queue queue(cuda_of(own, gpu_));
  const auto graph = is_legacy(own) ? nullptr : queue.capture().graph;
  Other other{own};
  if (call.graph != nullptr) {
    other.is_ordered = graph == call.graph;
  } else if (graph == nullptr) {
    other.is_ordered = !is_legacy(own) || is_in_use(queue);
  } else if (is_legacy(stream_)) {
    throw ValueError(
        "the call is for the default stream, which cannot join the capture that an array's own "
        "stream is in");
  } else {
    // Waiting draws the call into the capture, which cannot end unless the call rejoins it.
    other.waits_for_call = true;
  }
  if (other.is_ordered) queue.precede(to_stream(stream_));
  others_.push_back(other);
  return others_.size() - 1;
}

void OtherStreams::protect(Other& other, const Library& library, const Array& memory) {
  // Whoever names a stream wants the others to go on meanwhile. But JAX cannot donate an array that
  // is held.
  if (other.is_ordered && (named_.is_none() || !library.is_mutable())) other.waits_for_call = true;
  if (other.waits_for_call) return;
  if (nb::object owner = library.reserve(memory, other.is_ordered ? named_ : nb::none())) {
    held_.push_back(std::move(owner));
  }
}

void OtherStreams::finish() noexcept {
  try {
    const Queue queue(cuda_of(stream_, gpu_));
    for (nb::object& owner : held_) queue.hold(share(std::move(owner)));
    for (const Other& other : others_) {
      if (other.waits_for_call) queue.precede(to_stream(other.stream));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the stream has failed, as its next call will say
  }
}

bool OtherStreams::is_captured() const {
  return !is_legacy(stream_) && Queue(cuda_of(stream_, gpu_)).capture().graph != nullptr;
}

}  // namespace monofold::python
