// A thread pool that survives fork, which OpenMP's does not.
#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/device.hpp>
#include <monofold/error.hpp>

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/message.hpp"
#include "runtime/cpu/float_mode.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/quota.hpp"
#include "runtime/cpu/spin.hpp"

namespace monofold {
namespace detail::cpu {
namespace {

constexpr int kMaxThreads = 4096;

// Stores that bypass the cache are not ordered with the others.
void finish_stores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

struct Job {
  int64_t count;
  void (*task)(const void* context, int64_t index);
  const void* context;
  std::atomic<int64_t> next = 0;

  void work() {
    const StandardFloatMode mode;
    for (int64_t i = next++; i < count; i = next++) task(context, i);
    finish_stores();
  }
};

// Serves one caller at a time. Its threads never end, so it is never destroyed. They stay awake
// for a moment after a job, since a call often has several, and programs make calls in a row.
class Pool {
 public:
  // A caller that finds the pool busy works alone: the CPUs are taken anyway.
  void run(Job& job, int helpers) {
    const std::unique_lock turn(caller_, std::try_to_lock);
    if (!turn) return job.work();
    grow(helpers);
    job_ = &job;
    open_places_ = helpers;
    notify(wake_);
    job.work();

    // A helper that has not come by now is not waited for.
    const int came = helpers - open_places_.exchange(0);
    wait(done_, [&] { return finished_ == came; });
    finished_ = 0;
  }

 private:
  void grow(int helpers) {
    try {
      for (; threads_ < helpers; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
  }

  [[noreturn]] void serve() {
    while (true) {
      wait(wake_, [&] { return open_places_ > 0; });
      int places = open_places_;
      while (places > 0 && !open_places_.compare_exchange_weak(places, places - 1)) {
      }
      if (places == 0) continue;
      job_->work();
      ++finished_;
      notify(done_);
    }
  }

  template <class Condition>
  void wait(std::condition_variable& signal, const Condition& holds) {
    if (wait_briefly(holds)) return;
    std::unique_lock lock(mutex_);
    signal.wait(lock, holds);
  }

  // A waiter that saw the old state has the mutex until it sleeps.
  void notify(std::condition_variable& signal) {
    mutex_.lock();
    mutex_.unlock();
    signal.notify_all();
  }

  std::mutex caller_;
  int threads_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  Job* job_ = nullptr;  // read only by a helper that has taken a place
  std::atomic<int> open_places_ = 0;
  std::atomic<int> finished_ = 0;
};

// A forked child has none of the threads, and locks in any state: it starts a new pool. This is no
// static of a function, since another thread might hold that one's guard during the fork.
std::atomic<Pool*> current_pool = nullptr;
const bool kSurvivesFork = pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; }) == 0;

Pool& pool() {
  if (Pool* existing = nullptr; current_pool == nullptr) {
    auto* fresh = new Pool;
    if (!current_pool.compare_exchange_strong(existing, fresh)) delete fresh;
  }
  return *current_pool;
}

std::atomic<int> chosen_threads = 0;

// Empty if the variable is not set.
std::string_view setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

// 0 for any other text.
int parse_count(std::string_view text) {
  int count = 0;
  const bool is_whole = std::from_chars(text.begin(), text.end(), count).ptr == text.end();
  return is_whole && count >= 1 && count <= kMaxThreads ? count : 0;
}

int usable_cpus() {
  // Reading it takes as long as a call that is worth two threads.
  static std::atomic<int> quota = 0;
  if (quota == 0) quota = cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(kMaxThreads);
  cpu_set_t allowed;
  const int cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, quota.load());
}

int default_threads() {
  if (const std::string_view own = setting("MONOFOLD_NUM_THREADS"); !own.empty()) {
    if (const int count = parse_count(own)) return count;
    throw ValueError(
        join("MONOFOLD_NUM_THREADS must be from 1 to ", kMaxThreads, ", but is '", own, "'"));
  }
  // It has a number for each level of nesting, and its mistakes are for OpenMP to report.
  const std::string_view levels = setting("OMP_NUM_THREADS");
  const int most = parse_count(levels.substr(0, levels.find(',')));
  return most > 0 ? std::min(most, usable_cpus()) : usable_cpus();
}

}  // namespace

void run_tasks(int64_t count, void (*task)(const void* context, int64_t index),
               const void* context) {
  vector_loops();
  Job job{count, task, context};
  const auto helpers =
      count > 1 ? static_cast<int>(std::min<int64_t>(count, get_num_threads())) - 1 : 0;
  helpers > 0 && kSurvivesFork ? pool().run(job, helpers) : job.work();
}

int threads_for(int64_t elements) {
  const int64_t worthwhile = elements / least_task_length();
  return worthwhile > 1 ? static_cast<int>(std::min<int64_t>(worthwhile, get_num_threads())) : 1;
}

}  // namespace detail::cpu

int get_num_threads() {
  const int chosen = detail::cpu::chosen_threads;
  return chosen > 0 ? chosen : detail::cpu::default_threads();
}

void set_num_threads(int count) {
  using detail::cpu::kMaxThreads;
  if (count < 1 || count > kMaxThreads) {
    throw ValueError(
        detail::join("the thread count must be from 1 to ", kMaxThreads, ", but is ", count));
  }
  detail::cpu::chosen_threads = count;
}

}  // namespace monofold
