// Sums a row program's terms down the columns, for one subtree of rows.
#pragma once

#include <monofold/detail/rowwise/packets.cuh>
#include <monofold/detail/rowwise/place.cuh>
#include <monofold/detail/rowwise/program.hpp>

namespace monofold::detail::cuda {

// Subtrees that wait for a sibling are needed half as often at each level. So the lowest are in
// shared memory, and the rest in local memory.
template <class Shape>
class ColumnSums {
  using T = typename Shape::Program::Number;
  static constexpr int kSums = max(Shape::Program::kSums, 1);
  static constexpr int kWidth = Shape::kWidth;
  using Add = Each<Sum<T>, kSums * kWidth>;
  using Unit = typename Packet<T, min<int>(kSums* kWidth, kVectorBytes / sizeof(T))>::Raw;
  static constexpr int kUnits = sizeof(typename Add::State) / sizeof(Unit);
  static constexpr int kLevelUnits = Shape::kPackets * kUnits;

 public:
  // Of a packet, for each sum in turn.
  using Terms = typename Add::State;
  using LocalLevels = Unit[kLocalLevels * kLevelUnits];

  // Row `i` of the subtree comes next.
  MONOFOLD_DEVICE ColumnSums(const typename Shape::Arguments& call, const RowPlace<Shape>& place,
                             Unit* local, int i)
      : call_(call), place_(place), local_(local) {
    const RowTiling& tiling = call.tiling;
    const int64_t left = call.arrays.layout.kept.count - place.row * tiling.summed_rows;
    const auto last = static_cast<int>(clamp<int64_t>(left, 0, tiling.summed_rows)) - 1;
    is_idle_ = i > last;
    is_last_ = i == last;
    siblings_ = is_last_ ? i : i & ~(i + 1);
    shared_ = reinterpret_cast<Unit*>(dynamic_shared() + tiling.subtrees_at / kVectorBytes) +
              warp_index() * tiling.shared_levels * kLevelUnits * kWarpSize + lane_index();
  }

  MONOFOLD_DEVICE void add(int packet, Terms terms) const {
    if (is_idle_) return;
    const auto join = [&](const Unit* from, int stride) {
      Array<Unit, kUnits> earlier;
      MONOFOLD_UNROLL
      for (int k = 0; k < kUnits; ++k) earlier[k] = from[(packet * kUnits + k) * stride];
      terms = Add{}.combine(bit_cast<Terms>(earlier), terms);
    };
    const auto keep = [&](Unit* to, int stride) {
      const auto units = bit_cast<Array<Unit, kUnits>>(terms);
      MONOFOLD_UNROLL
      for (int k = 0; k < kUnits; ++k) to[(packet * kUnits + k) * stride] = units[k];
    };
    const auto at_level = [&](int level, const auto& use) {
      const int higher = level - call_.tiling.shared_levels;
      higher < 0 ? use(shared_ + level * kLevelUnits * kWarpSize, kWarpSize)
                 : use(local_ + higher * kLevelUnits, 1);
    };
    if (siblings_ == 0 && !is_last_) return keep(shared_, kWarpSize);
    if ((siblings_ & 1) != 0) join(shared_, kWarpSize);
    int level = 1;
    MONOFOLD_NO_UNROLL
    for (int rest = siblings_ >> 1; rest != 0; rest >>= 1, ++level) {
      if ((rest & 1) != 0) at_level(level, join);
    }
    is_last_ ? store(packet, terms) : at_level(level, keep);
  }

 private:
  // Each sum of each subtree has a line, in which every packet is aligned and whole.
  MONOFOLD_DEVICE void store(int packet, const Terms& terms) const {
    const int64_t at = place_.first + (packet * Shape::kLanes + place_.lane) * kWidth;
    if (at >= call_.arrays.layout.folded.count) return;
    const auto packets = bit_cast<Array<ResultPacket<T, kWidth>, kSums>>(terms);
    MONOFOLD_UNROLL
    for (int sum = 0; sum < kSums; ++sum) {
      const int64_t line = (place_.row * kSums + sum) * call_.tiling.sums_pitch;
      packets[sum].store(reinterpret_cast<char*>(static_cast<T*>(call_.tiling.sums) + line + at));
    }
  }

  const typename Shape::Arguments& call_;
  const RowPlace<Shape>& place_;
  Unit* local_;
  Unit* shared_;
  int siblings_;  // a bit for each level whose subtree this row's terms join
  bool is_idle_;
  bool is_last_;
};

}  // namespace monofold::detail::cuda
