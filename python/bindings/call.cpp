#include "call.hpp"

#include <monofold/error.hpp>

#include <chrono>

#include "core/checks.hpp"
#include "core/message.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

using detail::join;

std::string place_name(int gpu) { return gpu == kOnCpu ? "the CPU" : join("GPU ", gpu); }

}  // namespace

Call::Call(std::string_view name, nb::handle first, nb::handle stream, nb::handle device)
    : name_(name),
      first_(first),
      library_(library_of(first)),
      gpu_(library_.gpu_of(name, first)),
      names_stream_(!stream.is_none()),
      stream_(choose_stream(stream)),
      others_(gpu_, stream_, stream),
      input_(use(library_, first, [&] { return library_.read(name, first, stream_); })) {
  if (gpu_ != kOnCpu) drop_unshared();
  if (!device.is_none()) choose_device(device);
  static bool looked_for_nvrtc = false;
  if ((gpu_ != kOnCpu || through_) && !looked_for_nvrtc) {
    hook("find_nvrtc")();
    looked_for_nvrtc = true;
  }
}

void Call::choose_device(nb::handle device) {
  const nb::object wanted = hook("parse_device")(device);
  const int ordinal = wanted.is_none() || wanted.attr("ordinal").is_none()
                          ? kOnCpu
                          : nb::cast<int>(wanted.attr("ordinal"));
  if (gpu_ != kOnCpu && (wanted.is_none() || (ordinal != kOnCpu && ordinal != gpu_))) {
    throw ValueError(
        join("device is ", place_name(ordinal), ", but ", name_, " is on ", place_name(gpu_)));
  }
  if (gpu_ != kOnCpu || wanted.is_none()) return;
  // Taking the GIL may take milliseconds, so it is done seldom.
  const auto before_piece = [this, last = std::chrono::steady_clock::now()]() mutable {
    constexpr std::chrono::milliseconds kInterval(50);
    if (std::chrono::steady_clock::now() - last < kInterval) return;
    check_signals();
    last = std::chrono::steady_clock::now();
  };
  through_ = {detail::gpu::Queue(Cuda{.ordinal = ordinal}).context().ordinal,
              nb::cast<std::size_t>(wanted.attr("memory")), before_piece};
}

// Lets Ctrl-C end a streamed call, whose outputs are then partly written.
void Call::check_signals() const {
  const HeldGil held;
  for (const nb::handle out : streamed_outs_) library_of(out).mark_written(out);
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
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
  const Library& library = library_here(name, array);
  return use(library, array, [&] { return library.read(name, array, stream_); });
}

Output Call::output(std::string_view name, nb::handle out, const Dims& shape, DType dtype) const {
  if (out.is_none()) {
    const auto allocate = [&] { return library_.empty(first_, gpu_, shape, dtype, stream_); };
    if (!names_stream_) return allocate();
    Output result = with(library_.inside(stream_, gpu_), allocate);
    others_.use(library_, result.array, [&] { return result.memory; });
    return result;
  }
  const Library& library = library_here(name, out);
  Output result{nb::borrow(out),
                use(library, out, [&] { return library.write(name, out, stream_); })};
  if (through_) streamed_outs_.push_back(out);
  detail::check_dtype(name, result.memory.view, dtype);
  detail::check_shape(name, result.memory.view, shape);
  if (!result.memory.writable) throw ValueError(join(name, " is read-only"));
  return result;
}

nb::object Call::deliver(const Output& result, nb::handle out) const {
  if (out.is_none()) return library_.deliver(result, stream_);
  library_of(result.array).mark_written(result.array);
  return result.array;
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
