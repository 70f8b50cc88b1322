// What a selection reads, and what it does with the keys that it finds. A source is made for one
// sequence and one goal, and has
//
//   fetch(position), and of what that gives: kind(fetched), key(fetched)
//   rank(count, has_nan)       of the wanted key among so many, or a negative number
//   finish(count, has_nan, selected)
#pragma once

#include <monofold/detail/device/intrinsics.cuh>
#include <monofold/detail/select/tilings.hpp>

namespace monofold::detail::cuda {

enum class KeyKind { present, nan, absent };

template <class T, bool HasMask, bool IsNested>
class QuantileSource {
 public:
  using Arguments = KernelArguments<SelectTiling<QuantileGoals>, HasMask ? 3 : 2>;
  using Key = typename OrderedKeys<T>::Key;
  struct Fetched {
    Key bits;
    bool is_present;
  };

  MONOFOLD_DEVICE QuantileSource(const Arguments& call, int64_t sequence, int goal)
      : call_(call),
        sequence_(sequence),
        goal_(goal),
        x_(start(0)),
        mask_(HasMask ? start(1) : x_) {}

  MONOFOLD_DEVICE Fetched fetch(int64_t position) const {
    return {load_cached(reinterpret_cast<const Bits<T>*>(x_ + offset(0, position))),
            !HasMask || mask_[offset(1, position)] != 0};
  }
  MONOFOLD_DEVICE KeyKind kind(Fetched x) const {
    return !x.is_present                    ? KeyKind::absent
           : OrderedKeys<T>::is_nan(x.bits) ? KeyKind::nan
                                            : KeyKind::present;
  }
  MONOFOLD_DEVICE Key key(Fetched x) const { return OrderedKeys<T>::of(x.bits); }

  MONOFOLD_DEVICE int64_t rank(int64_t count, bool has_nan) const {
    return place(count, has_nan).rank;
  }
  MONOFOLD_DEVICE void finish(int64_t count, bool has_nan, Selected<Key> found) const {
    const QuantileGoals& goals = call_.tiling.own;
    goals.rule.store(start(HasMask ? 2 : 1) + goal_ * goals.stride, place(count, has_nan),
                     OrderedKeys<T>::element(found.low), OrderedKeys<T>::element(found.high));
  }

 private:
  MONOFOLD_DEVICE char* start(int operand) const {
    return call_.arrays.operands[operand].sequence(call_.arrays.layout, sequence_);
  }
  MONOFOLD_DEVICE int64_t offset(int operand, int64_t position) const {
    const auto& strides = call_.arrays.operands[operand].folded_strides;
    return IsNested ? call_.arrays.layout.folded.offset(position, strides) : position * strides[0];
  }
  MONOFOLD_DEVICE QuantilePlace place(int64_t count, bool has_nan) const {
    return call_.tiling.own.rule.place(call_.tiling.own.q[goal_], count, has_nan);
  }

  const Arguments& call_;
  int64_t sequence_;
  int goal_;
  const char* x_;
  const char* mask_;
};

class TopKSource {
 public:
  using Arguments = KernelArguments<SelectTiling<TopKGoal>, 1>;
  using Key = uint64_t;
  using Fetched = TopCandidate;

  MONOFOLD_DEVICE TopKSource(const Arguments& call, int64_t sequence, int /*goal*/)
      : goal_(call.tiling.own),
        x_(call.arrays.operands[0].sequence(call.arrays.layout, sequence)),
        stride_(call.arrays.operands[0].folded_strides[0]),
        threshold_(goal_.thresholds[sequence]),
        tie_(goal_.finds_position ? threshold_.last.key : 0) {}

  MONOFOLD_DEVICE Fetched fetch(int64_t position) const {
    return {goal_.keys.bits_at(x_ + position * stride_), position};
  }
  MONOFOLD_DEVICE KeyKind kind(Fetched x) const {
    return !goal_.finds_position || goal_.keys.of(x.key) == tie_ ? KeyKind::present
                                                                 : KeyKind::absent;
  }
  MONOFOLD_DEVICE Key key(Fetched x) const {
    return goal_.finds_position ? x.position : goal_.keys.of(x.key);
  }

  // Between the two selections, the position is that among the ties.
  MONOFOLD_DEVICE int64_t rank(int64_t /*count*/, bool /*has_nan*/) const {
    return goal_.finds_position ? threshold_.last.position : goal_.k - 1;
  }
  MONOFOLD_DEVICE void finish(int64_t /*count*/, bool /*has_nan*/, Selected<Key> found) const {
    const TopCandidate last = goal_.finds_position
                                  ? TopCandidate{tie_, static_cast<int64_t>(found.low)}
                                  : TopCandidate{found.low, found.rank_among_equals};
    threshold_ = {last, 0};
  }

 private:
  const TopKGoal& goal_;
  const char* x_;
  int64_t stride_;
  TopThreshold& threshold_;
  uint64_t tie_;
};

}  // namespace monofold::detail::cuda
