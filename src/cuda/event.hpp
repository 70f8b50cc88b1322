// A point in a stream's work, which other streams and the host can wait for.
#pragma once

#include "cuda/driver.hpp"

namespace monofold::detail::gpu {

// The context is current when it is made. Until it is first recorded, nothing waits for it.
class Event {
 public:
  Event() { MONOFOLD_CALL(cuEventCreate, &event_, api::kEventDisableTiming); }
  // This fails only if the context is gone, and the event with it.
  ~Event() { driver_.cuEventDestroy_v2(event_); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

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
  api::Event event_ = nullptr;
};

}  // namespace monofold::detail::gpu
