// Threads, the GIL and the interpreter's end.
//
// Once Python is ending, it stops a daemon thread that wants the GIL by unwinding its stack, which
// aborts the process in C++: ours, nanobind's or an array library's. So the end waits a little for
// the calls that are under way, and any other thread that comes here sleeps for ever.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

namespace monofold::python {

namespace nb = nanobind;

// Lasts for a call from Python.
class Entered {
 public:
  Entered();
  ~Entered();
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

 private:
  int& depth_;  // the thread's
};

// For every function that releases the GIL or runs Python.
inline constexpr nb::call_guard<Entered> kEntered;

class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
};

template <class Work>
auto released(const Work& work) {
  const ReleasedGil release;
  return work();
}

// Within a call from Python, whether or not that has released the GIL.
class HeldGil {
 public:
  // False on a thread that another library has sent here, as XLA does.
  static bool is_possible();

  HeldGil();
  ~HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;

 private:
  bool was_released_;
};

// An owner of GPU memory as a pointer that any thread may drop. Python then lets go of it on the
// main thread, or at drop_unshared.
std::shared_ptr<void> share(nb::object owner);
void drop_unshared();

void watch_for_exit();

}  // namespace monofold::python
