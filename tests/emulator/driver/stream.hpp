// Streams, and the rules of stream capture.
#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "driver/graph.hpp"

namespace monofold::emulator {

struct StreamState;

struct Capture {
  Id id;
  int mode;
  std::thread::id thread;
  Graph graph;
  std::vector<StreamState*> streams;  // The origin, then those that events forked from it.
  bool is_invalidated = false;
};

// A place in a capture: the nodes that come before it.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::set<std::size_t> nodes;
};

Id new_id();

struct StreamState {
  Id id = new_id();
  bool is_blocking = true;
  CapturePoint point;
};

// The stream behind a handle, which may be null, the legacy stream or the thread's own.
StreamState& find_stream(Stream handle);

// The same, for work or a wait, which the legacy stream cannot take beside a blocking capture.
StreamState& use_stream(Stream handle);

// Does the work now, or adds it to the stream's capture.
void submit(Stream handle, Work work);

// Each of these invalidates the captures that it objects to, and then throws.
[[noreturn]] void invalidate(Capture& capture, Code code);
void forbid_capture_of(const StreamState& stream);
void forbid_any_capture();
void forbid_unless_relaxed();
void forbid_blocking_capture();

bool is_legacy(const StreamState& stream);

}  // namespace monofold::emulator
