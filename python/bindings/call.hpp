// One call's device, stream and results, all of which follow from its first array.
#pragma once

#include <monofold/device.hpp>

#include "other_streams.hpp"

namespace monofold::python {

class Call {
 public:
  // `stream` and `device` may be None.
  Call(std::string_view name, nb::handle first, nb::handle stream, nb::handle device = nb::none());

  Device device() const;
  std::string_view name() const { return name_; }
  int gpu() const { return gpu_; }
  bool is_on_cpu() const { return gpu_ == kOnCpu && !through_; }
  const Library& library() const { return library_; }
  const Array& input() const { return input_; }

  // Another input, which may be of another library.
  Array read(std::string_view name, nb::handle array) const;

  // The array that takes a result: `out`, or a new one if that is None.
  Output output(std::string_view name, nb::handle out, const Dims& shape, DType dtype) const;

  // What to return for it, once the work is under way.
  nb::object deliver(const Output& result, nb::handle out) const;

  nb::object empty_array(DType dtype) const {
    return deliver(output("out", nb::none(), {0}, dtype), nb::none());
  }

  // Whether an array of this library, read earlier, is ready and safe with no more ado.
  bool is_plain_for(const Library& library) const {
    return gpu_ == kOnCpu || (&library == &library_ && !names_stream_);
  }

  // The current stream of the first array's library.
  uint64_t own_stream() const {
    return names_stream_ ? library_.current_stream(first_, gpu_) : stream_;
  }

  // Keeps an object alive for as long as the call's work or its graph. One whose memory is ordered
  // on the call's own stream, `home`, needs that only for a graph.
  void hold(nb::handle owner, std::optional<uint64_t> home = {}) const {
    if (gpu_ != kOnCpu && (home != stream_ || others_.is_captured())) others_.hold(owner);
  }

 private:
  uint64_t choose_stream(nb::handle stream) const;
  void choose_device(nb::handle device);
  const Library& library_here(std::string_view name, nb::handle array) const;
  void check_signals() const;

  template <class View>
  Array use(const Library& library, nb::handle array, const View& view) const {
    return is_plain_for(library) ? view() : others_.use(library, array, view);
  }

  std::string_view name_;
  nb::handle first_;
  const Library& library_;
  int gpu_;
  bool names_stream_;
  uint64_t stream_;
  mutable OtherStreams others_;
  Array input_;
  std::optional<ThroughCuda> through_;
  mutable std::vector<nb::handle> streamed_outs_;
};

// The GPU that does a call's work, or kOnCpu.
inline int gpu_of(const Device& device) {
  if (device.through_cuda() != nullptr) return device.through_cuda()->ordinal;
  return device.cuda() != nullptr ? device.cuda()->ordinal : kOnCpu;
}

}  // namespace monofold::python
