// The device of one call, made ready for as long as the call lasts.
#pragma once

#include <monofold/device.hpp>
#include <monofold/error.hpp>
#include <monofold/view.hpp>

#include <optional>
#include <string_view>

#include "runtime/cuda/pointers.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::detail {

class Target {
 public:
  explicit Target(const Device& device) : Target(device, MayStream{}) {
    if (through_ != nullptr) {
      throw ValueError("device is ThroughCuda, which only reductions and scans take");
    }
  }
  // The device must outlive it. If the call is streamed, its arrays are the CPU's.
  struct MayStream {};
  Target(const Device& device, MayStream /*unused*/) : through_(device.through_cuda()) {
    if (device.cuda() != nullptr) queue_.emplace(*device.cuda());
  }
  // Null for the CPU. See the Queue of a context.
  explicit Target(const gpu::Context* context) {
    if (context != nullptr) queue_.emplace(*context);
  }

  // Null unless the call is streamed.
  const ThroughCuda* through() const { return through_; }

  // Null for the CPU.
  const gpu::Queue* queue() const { return queue_ ? &*queue_ : nullptr; }

  // Throws unless the device can use the array.
  void check_reaches(std::string_view name, const InputView& array) const {
    if (array.size() == 0) return;
    if (queue_) return gpu::check_on_gpu(*queue_, name, array);
    if (!driver_) driver_ = gpu::driver_if_loaded();
    if (*driver_ != nullptr) gpu::check_on_host(**driver_, name, array);
  }

  // Later calls on the same data must have the same one: null for the CPU.
  const gpu::Context* context() const { return queue_ ? &queue_->context() : nullptr; }

  static std::string describe(const gpu::Context* context) {
    return context == nullptr ? "the CPU" : "GPU " + std::to_string(context->ordinal);
  }

 private:
  std::optional<gpu::Queue> queue_;
  const ThroughCuda* through_ = nullptr;
  // The CPU looks for it once: without one, the process has no GPU memory.
  mutable std::optional<const api::Driver*> driver_;
};

}  // namespace monofold::detail
