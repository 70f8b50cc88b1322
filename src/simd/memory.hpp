// Reading and writing at the speed of memory.
#pragma once

#include "simd/instructions.hpp"

namespace monofold::detail::cpu::simd {

// For a loop that is about to read so many bytes of a long run. It does nothing if `ahead` is 0.
template <int Bytes, int BlockBytes = kAheadBytes>
void prefetch(const void* address, int64_t ahead = BlockBytes) {
  constexpr bool kIsFar = BlockBytes > kAheadBytes;
  // More would not fit the first-level cache.
  constexpr Cache kInto = kIsFar ? Cache::second : Cache::first;
  static_assert(Bytes <= kMaxLinesAtOnce * kCacheLine);
  if (ahead == 0) return;
  const auto later = static_cast<uint64_t>(reinterpret_cast<int64_t>(address) + ahead);
  const int16_t* offsets =
      (kIsFar ? kFoldPrefetchOffsets : kPrefetchOffsets).bytes + later % BlockBytes / kCacheLine;
  for_each_index<ceil_div(Bytes, kCacheLine)>(
      [&]<int I>(Index<I>) { prefetch_line<kInto>(address, ahead + I * kCacheLine + offsets[I]); });
}

// The same where the run is in the second-level cache, and the next one is to follow it there.
template <int Bytes>
void prefetch_next_run(const void* address, int64_t jump) {
  for_each_index<ceil_div(Bytes, kCacheLine)>([&]<int I>(Index<I>) {
    prefetch_line<Cache::second>(address, jump + I * kCacheLine);
    prefetch_line(address, kPageBytes / 4 + I * kCacheLine);
  });
}

// These three are for folds.
inline int64_t ahead_of(const Panel& panel) {
  return panel.prefetches ? panel.jump + kFoldAheadBytes : 0;
}

template <int Bytes>
void prefetch_far(const void* address, int64_t ahead) {
  prefetch<Bytes, kFoldAheadBytes>(address, ahead);
}

inline void prefetch_range(const char* first, int64_t bytes, int64_t ahead = kFoldAheadBytes) {
  for (int64_t i = 0; ahead != 0 && i < bytes; i += kCacheLine) prefetch_far<1>(first + i, ahead);
}

// Takes results a few at a time. If they bypass the cache, it gathers whole lines of them, which
// the processor can then write without reading them first.
class Writer {
 public:
  static constexpr int kMaxBytes = kPageBytes;

  explicit Writer(bool bypasses_cache, bool prefetches = true)
      : bypasses_cache_(bypasses_cache), prefetches_(prefetches && !bypasses_cache) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() {
    if (end_ != nullptr) flush(nullptr);
  }

  bool prefetches() const { return prefetches_; }

  // Where to put the bytes that belong at `to`, before the next call.
  char* place(char* to, int bytes) {
    if (!bypasses_cache_) return to;
    if (to != end_ || to - origin_ >= kSpanBytes) [[unlikely]]
      flush(to);
    write_lines_before(to - kLagBytes);
    end_ = to + bytes;
    return buffer_ + (to - origin_);
  }

  // The same for a loop that writes one long run, at most `Bytes` at a time.
  template <int Bytes>
  char* next(char* to, int bytes = Bytes) {
    if (prefetches_) prefetch<Bytes>(to);
    return place(to, bytes);
  }

 private:
  // Reading bytes back at once would wait for all earlier stores, also the slow ones.
  static constexpr int kLagBytes = 512;
  static constexpr int kSpanBytes = 4096;

  void write_lines_before(const char* end) {
    char* line = line_;
    for (const char* from = buffer_ + (line - origin_); end - line >= kCacheLine;
         line += kCacheLine, from += kCacheLine) {
      for (int i = 0; i < kCacheLine; i += kBytes)
        store_past_cache(line + i, load<float>(from + i));
    }
    line_ = line;
  }

  void copy(char* first, const char* end) {
    if (end <= first) return;
    __builtin_memcpy(first, buffer_ + (first - origin_), static_cast<std::size_t>(end - first));
  }

  // Makes room for the bytes from `next` on.
  [[gnu::noinline]] void flush(char* next) {
    if (start_ != origin_) copy(start_, min(origin_ + kCacheLine, end_));
    if (next == end_) {
      const char* from = buffer_ + (line_ - origin_);
      for (int64_t i = 0; i < next - line_; i += kBytes) store(buffer_ + i, load<float>(from + i));
      start_ = origin_ = line_;
      return;
    }
    write_lines_before(end_);
    copy(line_, end_);
    start_ = next;
    origin_ = next - (reinterpret_cast<int64_t>(next) & (kCacheLine - 1));
    line_ = origin_ + (next == origin_ ? 0 : kCacheLine);
  }

  bool bypasses_cache_;
  bool prefetches_;
  // The buffer has the bytes for [start_, end_), and begins with the line of origin_.
  char* origin_ = nullptr;
  char* start_ = nullptr;
  char* end_ = nullptr;
  char* line_ = nullptr;  // the first whole line that is not written
  alignas(kCacheLine) char buffer_[kSpanBytes + kMaxBytes + kCacheLine];
};

}  // namespace monofold::detail::cpu::simd
