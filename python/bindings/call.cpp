#include "call.hpp"

#include <monofold/error.hpp>

#include <chrono>

#include "checks.hpp"
#include "cuda/queue.hpp"
#include "message.hpp"

namespace monofold::python {
namespace {

using detail::join;

std::string place_name(int gpu) { return gpu == kOnCpu ? "the CPU" : join("GPU ", gpu); }

// Lets Ctrl-C end a streamed call. Taking the GIL may take milliseconds, so it is done seldom.
struct SignalCheck {
  void operator()() {
    constexpr std::chrono::milliseconds kInterval(50);
    if (std::chrono::steady_clock::now() - last < kInterval) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    last = std::chrono::steady_clock::now();
  }

  std::chrono::steady_clock::time_point last = std::chrono::steady_clock::now();
};

}  // namespace

Call::Call(std::string_view name, nb::handle first, nb::handle stream, nb::handle device)
    : name_(name),
      first_(first),
      library_(library_of(first)),
      gpu_(library_.gpu_of(name, first)),
      names_stream_(!stream.is_none()),
      stream_(choose_stream(stream)),
      input_(library_.read(name, first, stream_)) {
  if (!device.is_none()) choose_device(device);
  static bool looked_for_nvrtc = false;
  if ((gpu_ != kOnCpu || through_) && !looked_for_nvrtc) {
    nb::module_::import_("monofold._devices").attr("find_nvrtc")();
    looked_for_nvrtc = true;
  }
}

void Call::choose_device(nb::handle device) {
  const nb::object wanted = nb::module_::import_("monofold._devices").attr("parse_device")(device);
  const int ordinal = wanted.is_none() || wanted.attr("ordinal").is_none()
                          ? kOnCpu
                          : nb::cast<int>(wanted.attr("ordinal"));
  if (gpu_ != kOnCpu && (wanted.is_none() || (ordinal != kOnCpu && ordinal != gpu_))) {
    throw ValueError(
        join("device is ", place_name(ordinal), ", but ", name_, " is on ", place_name(gpu_)));
  }
  if (gpu_ != kOnCpu || wanted.is_none()) return;
  through_ = {detail::gpu::Queue(Cuda{.ordinal = ordinal}).context().ordinal,
              nb::cast<std::size_t>(wanted.attr("memory")), SignalCheck{}};
}

uint64_t Call::choose_stream(nb::handle stream) const {
  if (gpu_ != kOnCpu)
    return names_stream_ ? parse_stream(stream) : library_.current_stream(first_, gpu_);
  if (names_stream_) throw ValueError(join("stream is given, but ", name_, " is on the CPU"));
  return 0;
}

Device Call::device() const {
  if (through_) return *through_;
  if (gpu_ == kOnCpu) return Cpu{};
  return Cuda{.stream = to_stream(stream_), .ordinal = gpu_};
}

Array Call::read(std::string_view name, nb::handle array) const {
  return library_here(name, array).read(name, array, stream_);
}

Output Call::output(std::string_view name, nb::handle out, const Dims& shape, DType dtype) const {
  if (out.is_none()) {
    const auto allocate = [&] { return library_.empty(first_, gpu_, shape, dtype, stream_); };
    return names_stream_ ? with(library_.inside(stream_, gpu_), allocate) : allocate();
  }
  Output result{nb::borrow(out), library_here(name, out).write(name, out, stream_)};
  detail::check_dtype(name, result.memory.view, dtype);
  detail::check_shape(name, result.memory.view, shape);
  if (!result.memory.writable) throw ValueError(join(name, " is read-only"));
  return result;
}

nb::object Call::deliver(const Output& result, nb::handle out, nb::handle more_inputs) const {
  if (!out.is_none()) return result.array;
  if (!more_inputs.is_valid()) return library_.deliver(result, stream_, input_.owner);
  return library_.deliver(result, stream_, nb::make_tuple(input_.owner, more_inputs));
}

const Library& Call::library_here(std::string_view name, nb::handle array) const {
  const Library& library = library_of(array);
  if (const int gpu = library.gpu_of(name, array); gpu != gpu_) {
    throw ValueError(join(name, " is on ", place_name(gpu), ", but ", name_, " is on ",
                          place_name(gpu_), ": they must be on one device"));
  }
  return library;
}

}  // namespace monofold::python
