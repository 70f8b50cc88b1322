#include "runtime/cuda/compilation.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <system_error>
#include <thread>

namespace monofold::detail::gpu {
namespace {

// Threads live only while there is work. Never destroyed, since they may outlive static objects.
class CompilerThreads {
 public:
  void add(std::shared_ptr<Compilation> compilation) {
    constexpr unsigned kMostThreads = 4;
    const std::lock_guard lock(mutex_);
    process_ = getpid();
    if (running_ < std::clamp(std::thread::hardware_concurrency() / 2, 1U, kMostThreads)) {
      std::thread([this] { work(); }).detach();
      ++running_;
    }
    waiting_.push_back(std::move(compilation));
  }

  // A forked child has none of the threads, and may have the lock taken for ever.
  void finish() {
    if (process_ != getpid()) return;
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return running_ == 0; });
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (!waiting_.empty()) {
      const std::shared_ptr<Compilation> next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      try {
        next->binary();
      } catch (...) {  // NOLINT(bugprone-empty-catch): the call that needs it will fail again
      }
      lock.lock();
    }
    --running_;
    idle_.notify_all();
  }

  std::atomic<pid_t> process_ = 0;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::deque<std::shared_ptr<Compilation>> waiting_;
  unsigned running_ = 0;
};

CompilerThreads& compiler_threads() {
  static auto& threads = *new CompilerThreads;
  return threads;
}

// NVRTC makes static objects while it compiles, and exit() destroys those before it calls an older
// handler. Only the exiting thread's own objects go first, so the thread that loads the library,
// which is nearly always that one, gets one that waits.
struct FinishesCompiling {
  ~FinishesCompiling() { compiler_threads().finish(); }
};
[[maybe_unused]] const bool kLoadingThreadWaits = [] {
  static thread_local const FinishesCompiling waits;
  return true;
}();

}  // namespace

std::shared_ptr<Compilation> Compilation::start(std::string source, const CompileTarget& target) {
  [[maybe_unused]] static const int kOthersWait = std::atexit([] { compiler_threads().finish(); });
  auto compilation = std::make_shared<Compilation>(std::move(source), target);
  try {
    compiler_threads().add(compilation);
  } catch (const std::system_error&) {
    compilation->has_ended_ = true;  // no thread is to be had, so the next call compiles
  }
  return compilation;
}

const std::string& Compilation::binary() {
  const std::lock_guard lock(mutex_);
  try {
    if (binary_.empty()) binary_ = compile_cached(source_, target_);
  } catch (...) {
    has_ended_ = true;
    throw;
  }
  has_ended_ = true;
  return binary_;
}

}  // namespace monofold::detail::gpu
