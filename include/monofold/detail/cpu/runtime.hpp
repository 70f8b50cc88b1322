// What all work on the CPU shares: threads, and copies that convert.
#pragma once

#include <monofold/dtype.hpp>

namespace monofold::detail::cpu {

// Runs tasks 0 to count - 1 on the pool's threads and the caller's, with rounding to nearest and
// subnormals kept whatever the program has set. A task must not throw. Tasks start in order, so
// one may wait for an earlier one.
void run_tasks(int64_t count, void (*task)(const void* context, int64_t index),
               const void* context);

template <class Task>
void parallel_for(int64_t count, const Task& task) {
  run_tasks(
      count,
      [](const void* context, int64_t index) { (*static_cast<const Task*>(context))(index); },
      &task);
}

// The least work, in elements, that is worth handing to a thread.
int64_t least_task_length();

// How many threads are worth sharing so many elements.
int threads_for(int64_t elements);

// Converts `count` elements, giving every NaN the same bits. Strides are in bytes, and nothing need
// be aligned.
using Copy = void (*)(const char* from, int64_t from_stride, char* to, int64_t to_stride,
                      int count);

Copy find_copy(DType from, DType to);

}  // namespace monofold::detail::cpu
