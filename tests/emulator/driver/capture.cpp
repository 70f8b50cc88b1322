// Beginning and ending a stream capture, and what is forbidden in between.
#include <algorithm>
#include <utility>

#include "driver/stream.hpp"

namespace monofold::emulator {
namespace {

constexpr int kCaptureModeGlobal = 0;
constexpr int kCaptureStatusInvalidated = 2;

thread_local int thread_mode = kCaptureModeGlobal;

auto& open_captures() { return global<std::vector<std::shared_ptr<Capture>>>(); }

void require_mode(int mode) {
  require(mode >= kCaptureModeGlobal && mode <= kCaptureModeRelaxed, Code::kInvalidValue);
}

bool has_blocking_stream(const Capture& capture) {
  return std::ranges::any_of(capture.streams, &StreamState::is_blocking);
}

template <class Predicate>
void forbid_captures(Code code, Predicate objects_to) {
  bool found = false;
  for (const auto& capture : open_captures()) {
    if (objects_to(*capture)) found = capture->is_invalidated = true;
  }
  require(!found, code, "not allowed during a capture");
}

}  // namespace

void invalidate(Capture& capture, Code code) {
  capture.is_invalidated = true;
  throw Error{code, "not allowed during a capture"};
}

void forbid_capture_of(const StreamState& stream) {
  if (stream.point.capture) invalidate(*stream.point.capture, Code::kCaptureUnsupported);
}

void forbid_any_capture() {
  forbid_captures(Code::kCaptureUnsupported, [](const Capture&) { return true; });
}

void forbid_blocking_capture() { forbid_captures(Code::kCaptureImplicit, has_blocking_stream); }

// The rule for the calls that the driver's documentation calls potentially unsafe.
void forbid_unless_relaxed() {
  if (thread_mode == kCaptureModeRelaxed) return;
  forbid_captures(Code::kCaptureUnsupported, [](const Capture& capture) {
    if (capture.thread == std::this_thread::get_id()) return capture.mode != kCaptureModeRelaxed;
    return capture.mode == kCaptureModeGlobal && thread_mode == kCaptureModeGlobal;
  });
}

extern "C" {

Result cuThreadExchangeStreamCaptureMode(int* mode) {
  return enter(__func__, [&] {
    require_mode(*mode);
    std::swap(*mode, thread_mode);
  });
}

Result cuStreamBeginCapture_v2(Stream handle, int mode) {
  return enter(__func__, [&] {
    require_mode(mode);
    StreamState& stream = find_stream(handle);
    require(!is_legacy(stream), Code::kCaptureUnsupported, "the legacy stream cannot be captured");
    require(!stream.point.capture, Code::kIllegalState, "the stream is being captured already");
    const Graph graph = graphs().add(std::make_shared<GraphState>());
    stream.point.capture = std::make_shared<Capture>(
        Capture{new_id(), mode, std::this_thread::get_id(), graph, {&stream}});
    open_captures().push_back(stream.point.capture);
  });
}

Result cuStreamEndCapture(Stream handle, Graph* graph) {
  std::shared_ptr<GraphState> removed;
  return enter(__func__, [&] {
    *graph = nullptr;
    StreamState& origin = find_stream(handle);
    const std::shared_ptr<Capture> capture = origin.point.capture;
    require(capture != nullptr, Code::kIllegalState, "the stream is not being captured");
    if (capture->streams.front() != &origin) invalidate(*capture, Code::kCaptureUnmatched);
    if (capture->mode != kCaptureModeRelaxed && capture->thread != std::this_thread::get_id()) {
      invalidate(*capture, Code::kCaptureWrongThread);
    }

    const bool is_joined = origin.point.nodes.size() == graphs().at(capture->graph)->nodes.size();
    for (StreamState* stream : std::exchange(capture->streams, {})) stream->point = {};
    std::erase(open_captures(), capture);
    if (capture->is_invalidated || !is_joined) removed = graphs().remove(capture->graph);
    require(!capture->is_invalidated, Code::kCaptureInvalidated);
    require(is_joined, Code::kCaptureUnjoined);
    *graph = capture->graph;
  });
}

Result cuStreamGetCaptureInfo_v2(Stream handle, int* status, Id* id, Graph* graph,
                                 const void** dependencies, std::size_t* dependency_count) {
  return enter(__func__, [&] {
    require(dependencies == nullptr && dependency_count == nullptr, Code::kNotSupported,
            "dependencies are not emulated");
    const StreamState& stream = find_stream(handle);
    const auto blocks_legacy = [](const auto& capture) { return has_blocking_stream(*capture); };
    require(!is_legacy(stream) || std::ranges::none_of(open_captures(), blocks_legacy),
            Code::kCaptureImplicit);
    const Capture* capture = stream.point.capture.get();
    if (capture == nullptr || capture->is_invalidated) {
      *status = capture == nullptr ? kCaptureStatusNone : kCaptureStatusInvalidated;
      return;
    }
    *status = kCaptureStatusActive;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = capture->graph;
  });
}

}  // extern "C"
}  // namespace monofold::emulator
