#include "runtime/cuda/keeper.hpp"

#include <monofold/error.hpp>

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/cuda/event.hpp"

namespace monofold::detail::gpu {
namespace {

struct Kept {
  std::shared_ptr<const void> object;
  api::Stream stream = nullptr;
  std::optional<Event> done;  // none for a graph

  bool is_finished() const {
    try {
      return !done || !done->context().is_alive() || done->has_passed();
    } catch (const CudaError&) {
      return true;  // work that has failed is over too
    }
  }
};

// A list, so that an object passes from one owner to the next with no allocation.
using KeptList = std::list<Kept>;

class Keeper {
 public:
  // Never destroyed, since its thread never ends.
  static Keeper& instance() {
    static Keeper& keeper = *new Keeper;
    return keeper;
  }

  // The lock lets a sanitizer see that this comes before the driver's thread adds the list.
  std::unique_ptr<KeptList> wrap(std::shared_ptr<const void> object) {
    const std::lock_guard lock(mutex_);
    if (!has_thread_) start();
    auto made = std::make_unique<KeptList>(1);
    made->front().object = std::move(object);
    return made;
  }

  void add(KeptList& more) {
    const std::lock_guard lock(mutex_);
    waiting_.splice(waiting_.end(), more);
    wake_.notify_one();
  }

  void sweep() {
    const std::lock_guard turn(sweeping_);
    if (is_exiting_) return;
    KeptList taken;
    {
      const std::lock_guard lock(mutex_);
      taken.swap(waiting_);
    }
    const OutsideCapture outside;
    std::vector<api::Stream> busy;  // whose later events cannot have passed either
    taken.remove_if([&](const Kept& kept) {
      if (kept.done && std::ranges::find(busy, kept.stream) != busy.end()) return false;
      if (kept.is_finished()) return true;
      busy.push_back(kept.stream);
      return false;
    });
    const std::lock_guard lock(mutex_);
    waiting_.splice(waiting_.begin(), taken);
  }

 private:
  void start() {
    std::thread([this] { serve(); }).detach();
    has_thread_ = true;
    // This runs before the driver's own handler, which was registered earlier.
    std::atexit([] {
      Keeper& keeper = instance();
      if (getpid() != keeper.process_) return;
      const std::lock_guard turn(keeper.sweeping_);
      keeper.is_exiting_ = true;
    });
  }

  // Polling costs a stream nothing, where a host function would stall it.
  [[noreturn]] void serve() {
    while (true) {
      {
        std::unique_lock lock(mutex_);
        wake_.wait(lock, [&] { return !waiting_.empty(); });
      }
      try {
        sweep();
      } catch (...) {  // NOLINT(bugprone-empty-catch): the driver is ending, or the host is full
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  const pid_t process_ = getpid();
  std::mutex sweeping_;
  bool is_exiting_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  KeptList waiting_;
  bool has_thread_ = false;
};

}  // namespace

void keep_for_stream(const ContextId& context, api::Stream stream,
                     std::shared_ptr<const void> object) {
  const auto kept = Keeper::instance().wrap(std::move(object));
  kept->front().stream = stream;
  kept->front().done.emplace(context).record(stream);
  Keeper::instance().add(*kept);
}

void keep_for_graph(api::Graph graph, std::shared_ptr<const void> object) {
  KeptList* kept = Keeper::instance().wrap(std::move(object)).release();
  on_end_of_graph(graph, kept, [](void* held) {
    Keeper::instance().add(*std::unique_ptr<KeptList>(static_cast<KeptList*>(held)));
  });
}

void drop_finished() { Keeper::instance().sweep(); }

}  // namespace monofold::detail::gpu
