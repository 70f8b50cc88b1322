// An array's library works on it, and reuses its memory, on its own current stream. A call on
// another stream has to come after that work, and before that reuse.
#pragma once

#include <vector>

#include "library.hpp"

namespace monofold::python {

class OtherStreams {
 public:
  // `named` is the call's `stream` argument, which may be None.
  OtherStreams(int gpu, uint64_t stream, nb::handle named)
      : gpu_(gpu), stream_(stream), named_(named) {}
  // The call's work is on its stream by now.
  ~OtherStreams() {
    if (!others_.empty() || !held_.empty()) finish();
  }
  OtherStreams(const OtherStreams&) = delete;
  OtherStreams& operator=(const OtherStreams&) = delete;

  // Calls `view`, which gives the memory of an array of the library, once that is ready.
  template <class View>
  Array use(const Library& library, nb::handle array, const View& view) {
    const uint64_t own = library.current_stream(array, gpu_);
    if (own == stream_) return view();
    const std::size_t other = follow(own);
    Array memory = view();
    protect(others_[other], library, memory);
    return memory;
  }

  void hold(nb::handle owner) { held_.push_back(nb::borrow(owner)); }
  bool is_captured() const;

 private:
  struct Other {
    uint64_t stream;
    // False if the call is captured and that stream is not.
    bool is_ordered = true;
    bool waits_for_call = false;
  };

  std::size_t follow(uint64_t own);
  void protect(Other& other, const Library& library, const Array& memory);
  void finish() noexcept;

  int gpu_;
  uint64_t stream_;
  nb::handle named_;
  std::vector<Other> others_;
  std::vector<nb::object> held_;
};

}  // namespace monofold::python
