// One call's device, stream and results, all of which follow from its first array.
#pragma once

#include <monofold/device.hpp>

#include "library.hpp"

namespace monofold::python {

class Call {
 public:
  // `stream` and `device` may be None.
  Call(std::string_view name, nb::handle first, nb::handle stream, nb::handle device = nb::none());

  Device device() const;
  std::string_view name() const { return name_; }
  int gpu() const { return gpu_; }
  const Library& library() const { return library_; }
  const Array& input() const { return input_; }

  // Another input, which may be of another library.
  Array read(std::string_view name, nb::handle array) const;

  // The array that takes a result: `out`, or a new one if that is None.
  Output output(std::string_view name, nb::handle out, const Dims& shape, DType dtype) const;

  // What to return for it, once the work is under way. That work may read `more_inputs` too.
  nb::object deliver(const Output& result, nb::handle out, nb::handle more_inputs = {}) const;

 private:
  uint64_t choose_stream(nb::handle stream) const;
  void choose_device(nb::handle device);
  const Library& library_here(std::string_view name, nb::handle array) const;

  std::string_view name_;
  nb::handle first_;
  const Library& library_;
  int gpu_;
  bool names_stream_;
  uint64_t stream_;
  Array input_;
  std::optional<ThroughCuda> through_;
};

// The GPU that does a call's work, or kOnCpu.
inline int gpu_of(const Device& device) {
  if (device.through_cuda() != nullptr) return device.through_cuda()->ordinal;
  return device.cuda() != nullptr ? device.cuda()->ordinal : kOnCpu;
}

// Lets other Python threads run during a call on arrays of this shape, unless it is over in about
// the time that doing so would take.
class ReleasedGil {
 public:
  ReleasedGil(const Device& device, const Dims& shape) {
    constexpr double kBriefElements = 1024;
    double elements = 1;
    for (const int64_t extent : shape)
      elements *= static_cast<double>(std::max<int64_t>(extent, 1));
    if (gpu_of(device) != kOnCpu || elements > kBriefElements) released_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_release> released_;
};

}  // namespace monofold::python
