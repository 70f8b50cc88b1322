// Streams and events. Work is finished when its call returns, so outside a capture they order
// nothing.
#include "driver/stream.hpp"

#include <cstdint>
#include <map>
#include <utility>

namespace monofold::emulator {
namespace {

constexpr std::uintptr_t kLegacyStream = 1;
constexpr std::uintptr_t kPerThreadStream = 2;
constexpr std::size_t kStreamBytes = 1 << 16;

struct DefaultStreams {
  StreamState legacy;
  std::map<Id, StreamState> per_thread;
};

// The real driver gives a new stream the handle of the last one that was destroyed.
struct Destroyed {
  std::shared_ptr<StreamState> last;
};

auto& streams() { return global<Handles<Stream, StreamState>>(); }

// An event is the point at which it was last recorded.
auto& events() { return global<Handles<Event, CapturePoint>>(); }

void wait_in_capture(StreamState& stream, const CapturePoint& event) {
  Capture& capture = *event.capture;
  require(!capture.streams.empty(), Code::kInvalidValue, "the event's capture has ended");
  if (is_legacy(stream)) invalidate(capture, Code::kCaptureImplicit);
  if (!stream.point.capture) {
    stream.point.capture = event.capture;
    capture.streams.push_back(&stream);
  }
  if (stream.point.capture != event.capture) invalidate(*stream.point.capture, Code::kCaptureMerge);
  stream.point.nodes.insert(event.nodes.begin(), event.nodes.end());
}

}  // namespace

Id new_id() {
  static Id last = 0;
  return ++last;
}

void drop_all_streams_and_events() {
  streams() = {};
  events() = {};
}

bool is_legacy(const StreamState& stream) { return &stream == &global<DefaultStreams>().legacy; }

StreamState& find_stream(Stream handle) {
  const auto value = reinterpret_cast<std::uintptr_t>(handle);
  if (value > kPerThreadStream) return *streams().at(handle);
  require_context();
  if (value <= kLegacyStream) return global<DefaultStreams>().legacy;
  thread_local const Id thread = new_id();
  return global<DefaultStreams>().per_thread[thread];
}

StreamState& use_stream(Stream handle) {
  StreamState& stream = find_stream(handle);
  if (is_legacy(stream)) forbid_blocking_capture();
  return stream;
}

void submit(Stream handle, Work work) {
  CapturePoint& point = use_stream(handle).point;
  if (!point.capture) return work.run();
  require(!point.capture->is_invalidated, Code::kCaptureInvalidated);
  std::vector<Work>& nodes = graphs().at(point.capture->graph)->nodes;
  point.nodes.insert(nodes.size());
  nodes.push_back(std::move(work));
}

extern "C" {

Result cuStreamCreate(Stream* handle, unsigned flags) {
  return enter(__func__, [&] {
    require_context();
    // The real driver leaves this behind when a stream does not fit.
    *handle = reinterpret_cast<Stream>(UINTPTR_MAX);  // NOLINT(performance-no-int-to-ptr)
    require(free_memory_bytes() >= kStreamBytes, Code::kOutOfMemory);
    auto stream = std::exchange(global<Destroyed>().last, nullptr);
    if (stream) {
      *stream = {};
    } else {
      stream = std::make_shared<StreamState>();
    }
    stream->is_blocking = (flags & kStreamNonBlocking) == 0;
    *handle = streams().add(std::move(stream));
  });
}

Result cuStreamDestroy_v2(Stream handle) {
  return enter(__func__, [&] {
    StreamState& stream = *streams().at(handle);
    if (const std::shared_ptr<Capture> capture = stream.point.capture) {
      if (capture->streams.front() == &stream) forbid_capture_of(stream);
      std::erase(capture->streams, &stream);
    }
    global<Destroyed>().last = streams().remove(handle);
  });
}

Result cuStreamGetCtx(Stream handle, Context* context) {
  return enter(__func__, [&] {
    find_stream(handle);
    *context = primary_context();
  });
}

// The driver refuses this during a capture, in any mode.
Result cuStreamGetId(Stream handle, Id* id) {
  return enter(__func__, [&] {
    const StreamState& stream = find_stream(handle);
    forbid_capture_of(stream);
    *id = stream.id;
  });
}

Result cuStreamSynchronize(Stream handle) {
  return enter(__func__, [&] {
    forbid_capture_of(use_stream(handle));
    forbid_unless_relaxed();
  });
}

Result cuCtxSynchronize() {
  return enter(__func__, [&] {
    require_context();
    forbid_any_capture();
  });
}

Result cuStreamWaitEvent(Stream handle, Event event, unsigned flags) {
  return enter(__func__, [&] {
    require(flags == 0, Code::kNotSupported, "flags are not emulated");
    StreamState& stream = use_stream(handle);
    const CapturePoint& point = *events().at(event);
    if (point.capture) return wait_in_capture(stream, point);
    if (stream.point.capture) invalidate(*stream.point.capture, Code::kCaptureIsolation);
  });
}

Result cuEventCreate(Event* event, unsigned /*flags*/) {
  return enter(__func__, [&] {
    require_context();
    *event = events().add(std::make_shared<CapturePoint>());
  });
}

Result cuEventRecord(Event event, Stream handle) {
  return enter(__func__, [&] { *events().at(event) = use_stream(handle).point; });
}

Result cuEventQuery(Event event) {
  return enter(__func__, [&] {
    const CapturePoint& point = *events().at(event);
    if (point.capture) invalidate(*point.capture, Code::kCapturedEvent);
    forbid_unless_relaxed();
  });
}

Result cuEventSynchronize(Event event) { return cuEventQuery(event); }

Result cuEventDestroy_v2(Event event) {
  return enter(__func__, [&] { events().remove(event); });
}

}  // extern "C"
}  // namespace monofold::emulator
