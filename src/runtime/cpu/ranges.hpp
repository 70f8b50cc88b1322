// Sharing a run of like items among threads.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/device.hpp>

#include <atomic>

namespace monofold::detail::cpu {

// Calls work(first, end) for ranges that cover [0, count), and start at multiples of `unit`.
//
// A range starts cold, and prefetches past its end what another thread will read. So the first ones
// are long, and they shrink as the work runs out, for all threads to finish together.
template <class Work>
void parallel_ranges(int64_t count, int64_t unit, const Work& work) {
  const int64_t threads = count > unit ? min<int64_t>(ceil_div(count, unit), get_num_threads()) : 1;
  std::atomic<int64_t> taken = 0;
  parallel_for(threads, [&](int64_t /*thread*/) {
    if (threads == 1) return work(int64_t{0}, count);
    for (int64_t first = taken; first < count;) {
      const int64_t units = max<int64_t>((count - first) / unit / (2 * threads), 1);
      const int64_t end = min(count, first + units * unit);
      if (!taken.compare_exchange_weak(first, end)) continue;
      work(first, end);
      first = taken;
    }
  });
}

}  // namespace monofold::detail::cpu
