// A box is copied as a stack of planes, each of which has the closest axis of either side.
#include "runtime/cpu/box.hpp"

#include <utility>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {
namespace {

using monofold_simd::Plane;

class BoxMover {
 public:
  BoxMover(const Box& box, int size, bool writes_array, int64_t ahead)
      : size_(size),
        plane_{writes_array ? box.buffer : box.array,
               writes_array ? box.array : box.buffer,
               {1, size, size},
               {1},
               writes_array,
               ahead,
               box.has_written_gaps} {
    for (int i = 0; i < box.rank; ++i) {
      const Box::Axis& axis = box.axes[i];
      insert({axis.count, writes_array ? axis.buffer : axis.array,
              writes_array ? axis.array : axis.buffer});
    }
    merge();
  }

  void run() {
    if (rank_ > 0) plane_.inner = take(0);
    if (rank_ > 0) plane_.outer = take(choose_outer());
    const bool transposes = plane_.inner.to == size_ && plane_.outer.from == size_;
    rank_ > 0 && transposes ? copy_lengthened() : copy_planes(rank_);
  }

 private:
  // A shorter side of a transposition would not fill a cache line.
  static constexpr int kShortBytes = 64;
  static constexpr int kMaxListed = 512;
  static constexpr int kMaxPicked = 32 << 10;  // in bytes

  // In the order of the strides that are written, which become positive.
  void insert(Plane::Axis axis) {
    if (axis.to < 0) {
      plane_.from += (axis.count - 1) * axis.from;
      plane_.to += (axis.count - 1) * axis.to;
      axis = {axis.count, -axis.from, -axis.to};
    }
    int place = rank_++;
    for (; place > 0 && axes_[place - 1].to > axis.to; --place) axes_[place] = axes_[place - 1];
    axes_[place] = axis;
  }

  void merge() {
    for (int i = rank_ - 1; i > 0; --i) {
      Plane::Axis& faster = axes_[i - 1];
      if (axes_[i].from == faster.count * faster.from && axes_[i].to == faster.count * faster.to) {
        faster.count *= take(i).count;
      }
    }
  }

  Plane::Axis take(int index) {
    const Plane::Axis axis = axes_[index];
    for (--rank_; index < rank_; ++index) axes_[index] = axes_[index + 1];
    return axis;
  }

  // The axis that is read closest together, if that is not the inner one, and else the longest.
  int choose_outer() const {
    const auto distance = [](const Plane::Axis& axis) {
      return static_cast<uint64_t>(std::abs(axis.from) - 1);
    };
    int closest = 0;
    int longest = 0;
    for (int i = 1; i < rank_; ++i) {
      if (distance(axes_[i]) < distance(axes_[closest])) closest = i;
      if (axes_[i].count > axes_[longest].count) longest = i;
    }
    const bool is_vectorised = axes_[closest].from == size_ && plane_.inner.to == size_ &&
                               max(axes_[closest].count, plane_.inner.count) * size_ >= 16;
    const bool fills_loop = is_vectorised || axes_[closest].count * plane_.inner.count >= 32;
    return distance(axes_[closest]) < distance(plane_.inner) && fills_loop ? closest : longest;
  }

  // A short side takes in the axes that continue it, and then lists its offsets on the other side.
  [[gnu::noinline]] void copy_lengthened() {
    int64_t inner_from[kMaxListed];
    int64_t outer_to[kMaxListed];
    const auto list = [&] {
      if (plane_.inner_from != nullptr) return;
      for (int i = 0; i < plane_.inner.count; ++i) inner_from[i] = i * plane_.inner.from;
      for (int j = 0; j < plane_.outer.count; ++j) outer_to[j] = j * plane_.outer.to;
      plane_.inner_from = inner_from;
      plane_.outer_to = outer_to;
    };
    const auto lengthen = [&](bool is_inner) {
      int& count = (is_inner ? plane_.inner : plane_.outer).count;
      int64_t* offsets = is_inner ? inner_from : outer_to;
      for (int i = 0; i < rank_ && count * size_ < kShortBytes; ++i) {
        const Plane::Axis axis = axes_[i];
        if ((is_inner ? axis.to : axis.from) != count * size_) continue;
        if (axis.count > kMaxListed / count) return split(i, kMaxListed / count);
        list();
        for (int k = count; k < count * axis.count; ++k) {
          offsets[k] = offsets[k - count] + (is_inner ? axis.from : axis.to);
        }
        count *= take(i).count;
        return true;
      }
      return false;
    };
    bool goes_on = max(plane_.inner.count, plane_.outer.count) <= kMaxListed;
    while (goes_on) {
      const bool inner_first = plane_.inner.count <= plane_.outer.count;
      goes_on = lengthen(inner_first) || lengthen(!inner_first);
    }
    copy_planes(rank_);
  }

  // Leaves an axis with `count` steps, and a new one that repeats those. The rest is copied now.
  bool split(int index, int count) {
    if (plane_.inner_from != nullptr || count < 2) return false;
    Plane::Axis& axis = axes_[index];
    const int repeats = axis.count / count;
    if (axis.count > repeats * count) {
      BoxMover rest = *this;
      rest.plane_.from += repeats * count * axis.from;
      rest.plane_.to += repeats * count * axis.to;
      rest.axes_[index].count -= repeats * count;
      rest.copy_lengthened();
    }
    axis.count = count;
    axes_[rank_++] = {repeats, count * axis.from, count * axis.to};
    return true;
  }

  void copy(const Plane& plane) const {
    moves().copy[__builtin_ctz(static_cast<unsigned>(size_))](plane);
  }

  // Whether it would be a transposition, but that it reads every other element.
  bool skips_elements() const {
    const Plane::Axis& outer = plane_.outer;
    const int count = plane_.inner.count * outer.count;
    const bool is_one_line = plane_.inner.from == outer.count * outer.from;
    const bool gains = size_ < 4 || (size_ == 4 && outer.count >= 8);
    return gains && !plane_.writes_array && !plane_.has_written_gaps && plane_.inner.to == size_ &&
           outer.from == 2 * size_ && (is_one_line ? count : outer.count) * size_ >= kShortBytes &&
           count <= kMaxPicked / size_;
  }

  [[gnu::noinline]] void pick_and_transpose() const {
    alignas(64) char picked[kMaxPicked];
    const Plane::Axis& inner = plane_.inner;
    const Plane::Axis& outer = plane_.outer;
    const int stride = outer.count * size_;
    const bool is_one_line = inner.from == outer.count * outer.from;
    copy({plane_.from,
          picked,
          {outer.count * (is_one_line ? inner.count : 1), outer.from, size_},
          {is_one_line ? 1 : inner.count, inner.from, stride},
          false,
          plane_.ahead});
    copy({picked, plane_.to, {inner.count, stride, size_}, {outer.count, size_, outer.to}});
  }

  void copy_planes(int axes) {
    if (axes == 0) return skips_elements() ? pick_and_transpose() : copy(plane_);
    const Plane::Axis& axis = axes_[axes - 1];
    const char* from = plane_.from;
    char* to = plane_.to;
    for (int k = 0; k < axis.count; ++k) {
      plane_.from = from + k * axis.from;
      plane_.to = to + k * axis.to;
      copy_planes(axes - 1);
    }
    plane_.from = from;
    plane_.to = to;
  }

  int size_;
  Plane plane_;
  int rank_ = 0;
  Plane::Axis axes_[2 * kMaxAxes];  // that the plane lacks
};

}  // namespace

void move_box(const Box& box, int size, bool writes_array, int64_t ahead) {
  BoxMover(box, size, writes_array, ahead).run();
}

}  // namespace monofold::detail::cpu
