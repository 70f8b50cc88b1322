// Streams and graphs, through the driver.
#pragma once

#include <functional>

#include "support/device_test.hpp"

namespace monofold::test {

// A stream that is not ordered with the default one. For the CPU it is just the CPU.
class OwnStream {
 public:
  explicit OwnStream(const Device& device) {
    constexpr unsigned kNonBlocking = 1;
    if (device.cuda() != nullptr) call_driver("cuStreamCreate", &stream_, kNonBlocking);
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): a failure here should end the test
  ~OwnStream() {
    if (stream_ != nullptr) call_driver("cuStreamDestroy_v2", stream_);
  }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  Stream handle() const { return stream_; }
  Device device() const { return stream_ != nullptr ? Device(Cuda{stream_}) : Device(Cpu{}); }

 private:
  Stream stream_ = nullptr;
};

// What `work` puts on the stream, captured and ready to replay.
class Graph {
 public:
  // Whether a wait or an allocation on another thread spoils the capture, or only one on this.
  enum class Mode { global, this_thread };

  Graph(const OwnStream& stream, const std::function<void()>& work, Mode mode = Mode::global) {
    void* graph = nullptr;
    call_driver("cuStreamBeginCapture_v2", stream.handle(), static_cast<int>(mode));
    work();
    call_driver("cuStreamEndCapture", stream.handle(), &graph);
    call_driver("cuGraphGetNodes", graph, nullptr, &nodes_);
    call_driver("cuGraphInstantiateWithFlags", &executable_, graph, 0ULL);
    call_driver("cuGraphDestroy", graph);
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): a failure here should end the test
  ~Graph() { call_driver("cuGraphExecDestroy", executable_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::size_t nodes() const { return nodes_; }
  void launch(const OwnStream& stream) const {
    call_driver("cuGraphLaunch", executable_, stream.handle());
  }

 private:
  void* executable_ = nullptr;
  std::size_t nodes_ = 0;
};

}  // namespace monofold::test
