// A contiguous span of an array in shared memory, copied in whole vectors whatever its alignment.
// The swizzle avoids bank conflicts between threads whose elements are a power of two apart.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/scan/tilings.hpp>

namespace monofold::detail::cuda {

template <bool Swizzled>
class StagedSpan {
 public:
  // The span starts `start` <= 0 bytes from the anchor, which is the tile's first element.
  MONOFOLD_DEVICE StagedSpan(const ScanStageLayout& layout, char* anchor, int start, int bytes)
      : origin_(anchor + start - misalignment(anchor + start)),
        stage_at_(in_register(first_shared_line() + layout.at)),
        shift_(layout.swizzle_shift - floor_log2(kVectorBytes)),
        begin_(misalignment(anchor + start)),
        end_(begin_ + bytes),
        anchor_(begin_ - start) {}

  // Its address in the stage, before any swizzle.
  MONOFOLD_DEVICE int anchor() const { return stage_at_ + anchor_; }

  template <class T>
  MONOFOLD_DEVICE T* at(int address) const {
    constexpr int kVectorInLine = Swizzled ? 0x70 : 0;
    return in_shared<T>(address ^ (address >> shift_ & kVectorInLine));
  }

  MONOFOLD_DEVICE void prefetch() const {
    if (end_ - begin_ >= 2 * kVectorBytes) prefetch_bytes(origin_ + begin_, end_ - begin_);
  }

  // The block calls these two.
  MONOFOLD_DEVICE void start_loading(const Operand& array) const {
    if (end_ <= begin_) return;
    const bool inside =
        origin_ >= array.lowest && origin_ + round_up(end_, kVectorBytes) <= array.end;
    if (inside) [[likely]] {
      for_my_vectors(
          0, end_, [&](int offset) { start_copy(at<Vector>(stage_at_ + offset), vector(offset)); });
    } else {
      for_my_vectors(0, end_, [&](int offset) {
        const char* from = origin_ + offset;
        const bool whole = from >= array.lowest && from + kVectorBytes <= array.end;
        *at<Vector>(stage_at_ + offset) = whole ? *vector(offset) : load_clipped(array, from);
      });
    }
  }

  template <class Element>
  MONOFOLD_DEVICE void store() const {
    constexpr int kSize = sizeof(Element);
    const int head_end = min(round_up(begin_, kVectorBytes), end_);
    const int tail = max(end_ & -kVectorBytes, head_end);
    for_my_vectors(head_end, tail, [&](int offset) {
      store_once(vector(offset), *at<Vector>(stage_at_ + offset));
    });
    int offset = begin_ + thread_index() * kSize;
    if (offset >= head_end) offset += tail - head_end;
    if (offset < end_)
      *reinterpret_cast<Element*>(origin_ + offset) = *at<Element>(stage_at_ + offset);
  }

 private:
  MONOFOLD_DEVICE Vector* vector(int offset) const {
    return reinterpret_cast<Vector*>(origin_ + offset);
  }

  template <class Visit>
  MONOFOLD_DEVICE static void for_my_vectors(int begin, int end, const Visit& visit) {
    const int step = block_size() * kVectorBytes;
    MONOFOLD_NO_UNROLL
    for (int offset = begin + thread_index() * kVectorBytes; offset < end; offset += step)
      visit(offset);
  }

  char* origin_;  // the vector in global memory that offsets count from
  int stage_at_;
  int shift_;
  int begin_;
  int end_;
  int anchor_;
};

}  // namespace monofold::detail::cuda
