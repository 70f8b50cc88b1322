// A point in a stream's work, which other streams and the host can wait for.
#pragma once

#include "runtime/cuda/driver.hpp"

namespace monofold::detail::gpu {

// Until it is first recorded, nothing waits for it.
class Event {
 public:
  explicit Event(const ContextId& context) : context_(context) {
    const CurrentContext current(context.handle);
    MONOFOLD_CALL(cuEventCreate, &event_, api::kEventDisableTiming);
  }
  ~Event() {
    if (context_.is_alive()) driver_.cuEventDestroy_v2(event_);
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  const ContextId& context() const { return context_; }

  void record(api::Stream stream) { MONOFOLD_CALL(cuEventRecord, event_, stream); }
  void precede(api::Stream later) const { MONOFOLD_CALL(cuStreamWaitEvent, later, event_, 0); }
  void wait() const { MONOFOLD_CALL(cuEventSynchronize, event_); }
  bool has_passed() const {
    const api::Result result = driver_.cuEventQuery(event_);
    if (result != api::kErrorNotReady) check(result, "cuEventQuery");
    return result == api::kSuccess;
  }

 private:
  const api::Driver& driver_ = driver();
  ContextId context_;
  api::Event event_ = nullptr;
};

}  // namespace monofold::detail::gpu
