#include "interpreter.hpp"

#include <monofold/error.hpp>

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/cuda/driver.hpp"

namespace monofold::python {
namespace {

struct Thread {
  int depth = 0;                      // of calls from Python
  PyThreadState* released = nullptr;  // while it has released the GIL
  bool is_exiting = false;            // whether it is the one that ends the interpreter
};
thread_local Thread this_thread;

// The GIL guards these.
int threads_inside = 0;
bool is_exiting = false;

struct Unshared {
  std::mutex mutex;
  std::vector<PyObject*> objects;
  std::atomic<bool> has_any = false;
  bool is_closed = false;
};
// Never destroyed, since other threads may outlast the statics.
Unshared& unshared = *new Unshared;

[[noreturn]] void sleep_for_ever() {
  while (true) pause();
}

// Not noexcept, so that the unwinding reaches its local.
[[gnu::noinline]] void take_gil() {
  struct Stop {
    bool is_unwinding = true;
    ~Stop() {
      if (is_unwinding) sleep_for_ever();
    }
  } stop;
  PyEval_RestoreThread(std::exchange(this_thread.released, nullptr));
  stop.is_unwinding = false;
}

void begin_exit() {
  is_exiting = this_thread.is_exiting = true;
  constexpr int kMostMilliseconds = 3000;
  for (int waited = 0; threads_inside > 0 && waited < kMostMilliseconds; ++waited) {
    const ReleasedGil released;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const std::lock_guard lock(unshared.mutex);
  unshared.is_closed = true;
}

void unshare(void* object) {
  const std::lock_guard lock(unshared.mutex);
  if (unshared.is_closed) return;
  unshared.objects.push_back(static_cast<PyObject*>(object));
  if (unshared.has_any.exchange(true)) return;
  Py_AddPendingCall(
      [](void* /*unused*/) {
        drop_unshared();
        return 0;
      },
      nullptr);
}

}  // namespace

Entered::Entered() : depth_(this_thread.depth) {
  if (depth_++ > 0) return;
  if (is_exiting && !this_thread.is_exiting) {
    PyEval_SaveThread();
    sleep_for_ever();
  }
  ++threads_inside;
}

Entered::~Entered() {
  if (--depth_ == 0) --threads_inside;
}

ReleasedGil::ReleasedGil() { this_thread.released = PyEval_SaveThread(); }
ReleasedGil::~ReleasedGil() { take_gil(); }

bool HeldGil::is_possible() {
  return this_thread.released != nullptr || (this_thread.depth > 0 && PyGILState_Check() != 0);
}

HeldGil::HeldGil() : was_released_(this_thread.released != nullptr) {
  if (was_released_) take_gil();
}

HeldGil::~HeldGil() {
  if (was_released_) this_thread.released = PyEval_SaveThread();
}

std::shared_ptr<void> share(nb::object owner) { return {owner.release().ptr(), unshare}; }

void drop_unshared() {
  if (!unshared.has_any) return;
  std::vector<PyObject*> objects;
  {
    const std::lock_guard lock(unshared.mutex);
    objects.swap(unshared.objects);
    unshared.has_any = false;
  }
  // Their owner let go of them earlier, and freeing them now must not spoil its capture.
  std::optional<detail::gpu::OutsideCapture> outside;
  try {
    outside.emplace();
  } catch (const CudaError&) {  // NOLINT(bugprone-empty-catch): then there is none to spoil
  }
  for (PyObject* object : objects) Py_DECREF(object);
}

void watch_for_exit() {
  // Other exit handlers may still need the threads. Python drops their arguments after the last.
  static bool has_run = false;
  const nb::capsule last(&has_run, [](void* /*unused*/) noexcept {
    if (has_run) begin_exit();
  });
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([](nb::handle /*last*/) { has_run = true; }), last);

  // A child has only the forking thread, and no use of its parent's GPU.
  pthread_atfork([] { unshared.mutex.lock(); }, [] { unshared.mutex.unlock(); },
                 [] {
                   threads_inside = this_thread.depth > 0 ? 1 : 0;
                   unshared.has_any = false;
                   unshared.mutex.unlock();
                 });
}

}  // namespace monofold::python
