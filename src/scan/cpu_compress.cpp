// Tasks count their flags, and then copy their elements to where the earlier counts say.
#include <monofold/detail/cpu/runtime.hpp>

#include <cstring>
#include <numeric>
#include <vector>

#include "runtime/cpu/isa.hpp"
#include "scan/compress.hpp"

namespace monofold::detail::cpu {
namespace {

constexpr int kCompressBlock = 2048;

// Calls visit(first, flags, count) for blocks of dense flags.
template <class Visit>
void for_each_block(const InCOrder& condition, int64_t first, int64_t end, const Visit& visit) {
  const bool is_dense = condition.axes.rank == 1 && condition.strides[0] == 1;
  char copy[kCompressBlock];
  for (; first < end; first += kCompressBlock) {
    const auto count = static_cast<int>(min<int64_t>(end - first, kCompressBlock));
    for (int i = 0; i < count && !is_dense; ++i) copy[i] = *condition.at(first + i);
    visit(first, is_dense ? condition.data + first : copy, count);
  }
}

// Gives how many are set.
int list_flags(const char* flags, int count, uint16_t* places) {
  int found = 0;
  for (int i = 0; i < count;) {
    constexpr int kGroup = 16;
    const int end = min(i + kGroup, count);
    if (end - i == kGroup &&
        (load_element<uint64_t>(flags + i) | load_element<uint64_t>(flags + i + 8)) == 0) {
      i = end;
      continue;
    }
#pragma GCC unroll 4
    for (; i < end; ++i) {
      places[found] = static_cast<uint16_t>(i);
      found += flags[i] != 0 ? 1 : 0;
    }
  }
  return found;
}

template <int Bytes>
void copy_chosen(const Compaction call, int64_t first, const uint16_t* places, int count,
                 char* to) {
  if (call.x.data == nullptr) {
    for (int i = 0; i < count; ++i) store_element(to + i * call.out_stride, first + places[i]);
  } else if (call.x.axes.rank > 1) {
    for (int i = 0; i < count; ++i)
      std::memcpy(to + i * call.out_stride, call.x.at(first + places[i]), Bytes);
  } else {
    const char* from = call.x.at<false>(first);
    for (int i = 0; i < count; ++i)
      std::memcpy(to + i * call.out_stride, from + places[i] * call.x.strides[0], Bytes);
  }
}

}  // namespace

void compress(const Compaction& call) {
  vector_loops();  // which may throw, as nothing in a task may
  constexpr std::array kCopies{copy_chosen<1>, copy_chosen<2>, copy_chosen<4>, copy_chosen<8>,
                               copy_chosen<16>};
  const int64_t length = call.condition.axes.count;
  const int64_t tasks = threads_for(length) == 1 ? 1 : 4 * threads_for(length);
  const int64_t each = ceil_div(length, tasks);
  std::vector<int64_t> starts(tasks + 1);
  // No task comes after the last, which therefore counts as it copies.
  parallel_for(tasks - 1, [&](int64_t task) {
    for_each_block(call.condition, task * each, min(length, (task + 1) * each),
                   [&](int64_t /*first*/, const char* flags, int count) {
                     vectorized([flags, count, total = &starts[task + 1]] {
                       uint16_t found = 0;
                       for (int i = 0; i < count; ++i) found += flags[i] != 0 ? 1 : 0;
                       *total += found;
                     });
                   });
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  parallel_for(tasks, [&](int64_t task) {
    int64_t done = starts[task];
    for_each_block(call.condition, task * each, min(length, (task + 1) * each),
                   [&](int64_t first, const char* flags, int count) {
                     uint16_t places[kCompressBlock];
                     const int found = list_flags(flags, count, places);
                     if (done < call.room) {
                       kCopies[floor_log2(call.bytes)](
                           call, first, places,
                           static_cast<int>(min<int64_t>(call.room - done, found)),
                           call.out + done * call.out_stride);
                     }
                     done += found;
                   });
    if (task + 1 == tasks) store_element(call.count, done);
  });
}

}  // namespace monofold::detail::cpu
