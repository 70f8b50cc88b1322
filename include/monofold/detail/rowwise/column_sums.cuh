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
  // One more holds the whole subtree.
  using LocalLevels = Unit[(kLocalLevels + 1) * kLevelUnits];

  MONOFOLD_DEVICE ColumnSums(const RowTiling& tiling, Unit* local)
      : tiling_(tiling), local_(local) {
    const int unit = warp_index() * tiling.shared_levels * kLevelUnits * kWarpSize + lane_index();
    shared_ = in_register(tiling.subtrees_at / int{sizeof(Unit)} + unit);
  }

  // `row` counts from the subtree's first.
  MONOFOLD_DEVICE void add(int row, int packet, Terms terms) const {
    if (row % 2 == 0) return keep(in_shared_memory(0, packet), terms);
    join(in_shared_memory(0, packet), terms);
    int level = 1;
    MONOFOLD_NO_UNROLL
    for (; (row >> level & 1) != 0; ++level) join(level, packet, terms);
    is_shared(level) ? keep(in_shared_memory(level, packet), terms)
                     : keep(in_local_memory(level, packet), terms);
  }

  // Each sum of each subtree has a line, in which every packet is aligned and whole.
  MONOFOLD_DEVICE void store(const RowPlace<Shape>& place, int rows) const {
    MONOFOLD_NO_UNROLL
    for (int packet = 0; packet < Shape::kPackets; ++packet) {
      const int at = (packet * Shape::kLanes + place.lane) * kWidth;
      if (rows == 0 || at >= place.count) return;
      Terms terms = Add::padding();
      MONOFOLD_NO_UNROLL
      for (int level = 0; rows >> level != 0; ++level) {
        if ((rows >> level & 1) != 0) join(level, packet, terms);
      }
      const auto packets = bit_cast<Array<ResultPacket<T, kWidth>, kSums>>(terms);
      MONOFOLD_UNROLL
      for (int sum = 0; sum < kSums; ++sum) {
        T* line = static_cast<T*>(tiling_.sums) + (place.row * kSums + sum) * tiling_.sums_pitch;
        packets[sum].store(reinterpret_cast<char*>(line + place.first + at));
      }
    }
  }

 private:
  struct Units {
    Unit* first;
    int stride;
  };

  MONOFOLD_DEVICE bool is_shared(int level) const { return level < tiling_.shared_levels; }

  // NVCC 13.0 never ends if an address from in_shared() meets a local one.
  MONOFOLD_DEVICE Units in_shared_memory(int level, int packet) const {
    Unit* own = reinterpret_cast<Unit*>(dynamic_shared()) + shared_;
    return {own + (level * kLevelUnits + packet * kUnits) * kWarpSize, kWarpSize};
  }

  MONOFOLD_DEVICE Units in_local_memory(int level, int packet) const {
    return {local_ + (level - tiling_.shared_levels) * kLevelUnits + packet * kUnits, 1};
  }

  MONOFOLD_DEVICE static void keep(Units to, const Terms& terms) {
    const auto units = bit_cast<Array<Unit, kUnits>>(terms);
    MONOFOLD_UNROLL
    for (int k = 0; k < kUnits; ++k) to.first[k * to.stride] = units[k];
  }

  MONOFOLD_DEVICE static void join(Units from, Terms& terms) {
    Array<Unit, kUnits> earlier;
    MONOFOLD_UNROLL
    for (int k = 0; k < kUnits; ++k) earlier[k] = from.first[k * from.stride];
    terms = Add{}.combine(bit_cast<Terms>(earlier), terms);
  }

  MONOFOLD_DEVICE void join(int level, int packet, Terms& terms) const {
    is_shared(level) ? join(in_shared_memory(level, packet), terms)
                     : join(in_local_memory(level, packet), terms);
  }

  const RowTiling& tiling_;
  Unit* local_;
  int shared_;  // this thread's first unit there
};

}  // namespace monofold::detail::cuda
