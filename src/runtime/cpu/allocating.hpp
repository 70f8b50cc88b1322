// For tasks that allocate memory, since a task must not throw.
#pragma once

#include <atomic>
#include <new>

namespace monofold::detail::cpu {

// Calls share_out(work), and throws afterwards if any call of that has run out of memory.
template <class ShareOut, class Work>
void with_allocating_tasks(const ShareOut& share_out, const Work& work) {
  std::atomic<bool> has_failed = false;
  share_out([&](auto... arguments) {
    try {
      work(arguments...);
    } catch (const std::bad_alloc&) {
      has_failed = true;
    }
  });
  if (has_failed) throw std::bad_alloc();
}

}  // namespace monofold::detail::cpu
