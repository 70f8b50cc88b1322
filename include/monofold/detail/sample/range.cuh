// One warp's range of a row of logits, and a list of those that are near the cut.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/sample/tilings.hpp>

namespace monofold::detail::cuda {

// Both ends are in it, and so is NaN.
template <class T>
struct Interval {
  T low;
  T high;

  MONOFOLD_DEVICE bool holds(T x) const { return (x >= low && x <= high) || is_nan(x); }
};

template <class In, class Cast, bool IsDense>
class LogitRange {
  using T = Computed<Cast>;

 public:
  MONOFOLD_DEVICE LogitRange(const char* row, int64_t stride, int length,
                             const SampleTiling& tiling, int part)
      : row_(row),
        stride_(IsDense ? sizeof(In) : stride),
        first_(
            min((part * (block_size() / kWarpSize) + warp_index()) * tiling.warp_length, length)),
        end_(min(first_ + tiling.warp_length, length)),
        room_(tiling.listed),
        list_(reinterpret_cast<T*>(dynamic_shared()) + warp_index() * room_) {}

  MONOFOLD_DEVICE int first() const { return first_; }
  MONOFOLD_DEVICE int end() const { return end_; }

  // Of the whole row.
  MONOFOLD_DEVICE T operator[](int i) const { return widened(fetch(i)); }

  // Each lane calls visit(x) for its share, with Batch loads in flight.
  template <int Batch, class Visit>
  MONOFOLD_DEVICE void for_each(const Visit& visit) const {
    int i = first_ + lane_index();
    MONOFOLD_NO_UNROLL
    for (; i + (Batch - 1) * kWarpSize < end_; i += Batch * kWarpSize) {
      const char* from = row_ + i * stride_;
      Bits<In> batch[Batch];
      MONOFOLD_UNROLL
      for (int k = 0; k < Batch; ++k)
        batch[k] = load_cached(reinterpret_cast<const Bits<In>*>(from + k * kWarpSize * stride_));
      MONOFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) visit(widened(batch[k]));
    }
    // The rest are loaded together too, but take one copy of `visit`.
    Bits<In> rest[Batch - 1];
    MONOFOLD_UNROLL
    for (int k = 0; k < Batch - 1; ++k)
      rest[k] = i + k * kWarpSize < end_ ? fetch(i + k * kWarpSize) : 0;
    MONOFOLD_NO_UNROLL
    for (; i < end_; i += kWarpSize) {
      visit(widened(rest[0]));
      MONOFOLD_UNROLL
      for (int k = 1; k < Batch - 1; ++k) rest[k - 1] = rest[k];
    }
  }

  // The same, and it lists those in the interval. None is NaN unless `low` is.
  template <int Batch, class Visit>
  MONOFOLD_DEVICE void list(Interval<T> interval, const Visit& visit) {
    int& count = shared<Array<int, kWarpSize>>()[warp_index()];
    sync_warp();
    if (lane_index() == 0) count = 0;
    sync_warp();
    for_each<Batch>([&](T x) {
      visit(x);
      if (interval.holds(x)) {
        if (const int place = fetch_add(&count, 1); place < room_) list_[place] = x;
      }
    });
    sync_warp();
    listed_ = count;
    interval_ = interval;
  }

  // For those in that interval, in any order.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_listed(const Visit& visit) const {
    if (listed_ > room_) [[unlikely]] {
      return for_each<4>([&](T x) {
        if (interval_.holds(x)) visit(x);
      });
    }
    MONOFOLD_NO_UNROLL
    for (int i = lane_index(); i < listed_; i += kWarpSize) visit(list_[i]);
  }

 private:
  MONOFOLD_DEVICE Bits<In> fetch(int i) const {
    return load_cached(reinterpret_cast<const Bits<In>*>(row_ + i * stride_));
  }

  MONOFOLD_DEVICE static T widened(Bits<In> bits) {
    return convert<T>(convert<Cast>(from_bits<In>(bits)));
  }

  const char* row_;
  int64_t stride_;
  int first_;
  int end_;
  int room_;
  T* list_;
  int listed_ = 0;
  Interval<T> interval_{};
};

}  // namespace monofold::detail::cuda
