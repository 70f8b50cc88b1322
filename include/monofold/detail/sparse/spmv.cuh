// A sparse product is a segmented fold whose load multiplies. A block takes one tile, for a few
// columns of x at once.
#pragma once

#include <monofold/detail/device/side_by_side.cuh>
#include <monofold/detail/segments/fold_tile.cuh>
#include <monofold/detail/sparse/layout.hpp>
#include <monofold/ops/parts/semiring.hpp>

namespace monofold::detail::cuda {

// `Order` is the type of the positions of the values, or InOrder. With `FromStaged`, the one column
// of x has been staged (see plan/gather_steps.hpp).
template <template <class> class Semiring, class Value, class X, class Y, class Column, class Order,
          int Width, int Threads, int Items, int Blocks, bool FromStaged>
class Spmv {
 public:
  using Arguments = SpmvArguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = clamp(kThreadsPerMultiprocessor / Threads, 1, Blocks);
  static constexpr bool kAwaitsByItself = true;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    const ProductArrays& arrays = call.arrays;
    const auto block = static_cast<int>(block_index());
    const int number = Width == 1 ? block : block / call.tiling.columns;
    const int group = Width == 1 ? 0 : block % call.tiling.columns;
    const int first_column = group * Width;
    const int width =
        Width == 1 ? 1 : static_cast<int>(min<int64_t>(Width, arrays.columns - first_column));

    if (!call.tiling.rows.is_complete) await_previous_kernel();
    const int64_t lowest =
        call.narrow.lowest == nullptr ? NarrowColumns::kWide : call.narrow.lowest[number];
    const Staged tile(call.tiling, number);

    char* x = arrays.x.data + first_column * arrays.x.column_stride;
    if constexpr (FromStaged) {
      multiply_staged(call, tile, number);
    } else if (lowest == NarrowColumns::kWide) {
      multiply<Column>(call, tile, arrays.indices, x, width);
    } else {
      multiply<uint16_t>(call, tile, call.narrow.distances, x + lowest * arrays.x.row_stride,
                         width);
    }

    char* y = arrays.y.data + first_column * arrays.y.column_stride;
    fold_tile(Op{Semiring<T>{}}, tile, call.scratch, call.tiling.columns.value(), group,
              [&](int64_t row, const Products& sums, int64_t /*length*/) {
                MONOFOLD_UNROLL
                for (int i = 0; i < Width; ++i) {
                  if (i >= width) break;
                  auto* out = reinterpret_cast<Y*>(y + row * arrays.y.row_stride +
                                                   i * arrays.y.column_stride);
                  *out = convert_result<Y>(arrays.scale(sums[i], [&] { return convert<T>(*out); }));
                }
              });
  }

 private:
  using T = Summed<X>;
  using Op = SideBySide<Semiring<T>, Width>;
  using Products = typename Op::State;
  using Staged = RaggedTile<Products, Threads, Items>;

  template <class Element>
  MONOFOLD_DEVICE static auto load_entries(const Staged& tile, const void* array) {
    using Raw = typename Packet<Element, 1>::Raw;
    const auto* mine = reinterpret_cast<const Raw*>(advanced(
        static_cast<char*>(const_cast<void*>(array)), tile.thread_entry() * int64_t{sizeof(Raw)}));
    return tile.load_each(
        [&](int turn) { return Packet<Element, 1>{load_once(mine + turn * Threads)}; });
  }

  MONOFOLD_DEVICE static auto load_values(const Staged& tile, const ProductArrays& arrays) {
    if constexpr (kSame<Order, InOrder>) {
      return load_entries<Value>(tile, arrays.values);
    } else {
      const auto positions = load_entries<Order>(tile, arrays.order);
      return tile.load_each([&](int turn) {
        return static_cast<const Packet<Value, 1>*>(arrays.values)[positions[turn][0]];
      });
    }
  }

  MONOFOLD_DEVICE static void multiply_staged(const Arguments& call, const Staged& tile,
                                              int number) {
    using Element = Packet<X, 1>;
    const GatherPlan& plan = call.gather;
    const int64_t start = call.tiling.cut(number)->entry;
    const auto left = static_cast<int>(call.tiling.cut(number + 1)->entry - start) - thread_index();
    const uint32_t* distances = plan.distances + int64_t{number} * plan.panels;
    if (thread_index() < plan.panels && thread_index() % 8 == 0)
      prefetch(reinterpret_cast<const char*>(distances + thread_index()));
    const uint16_t* own_places = plan.places + start + thread_index();
    const uint16_t* own_runs = plan.earlier_runs + int64_t{number} * plan.groups + warp_index();
    Array<int, Items> places{};
    Array<uint32_t, Items> sources{};
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      if (turn * Threads >= left) continue;
      places[turn] = load_once(own_places + turn * Threads);
      sources[turn] = own_runs[turn * Staged::kWarps];
    }
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      const uint32_t starts = ballot(places[turn] >= kStartsRun) << (kWarpSize - 1 - lane_index());
      if (turn * Threads < left) sources[turn] = distances[sources[turn] + count_ones(starts) - 1];
    }

    await_previous_kernel();
    Array<Element, Items> elements{};
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      const uint32_t source =
          sources[turn] + static_cast<uint32_t>(turn * Threads + thread_index());
      if (turn * Threads < left)
        elements[turn] = static_cast<const Element*>(call.scratch.plain)[source];
    }
    const auto values = load_values(tile, call.arrays);
    auto& factors = shared<Array<Element, Staged::kCapacity>>();
    const auto skipped = static_cast<int>(start - tile.origin());
    MONOFOLD_UNROLL
    for (int turn = 0; turn < Items; ++turn) {
      if (turn * Threads < left) factors[skipped + places[turn] % kStartsRun] = elements[turn];
    }
    take_node_tag(call.tiling.rows, call.scratch);
    sync_block();
    tile.stage([&](int turn) {
      const Element factor =
          tile.has_entry(turn) ? factors[turn * Threads + thread_index()] : Element{};
      return Products{{Semiring<T>::times(convert<T>(values[turn][0]), convert<T>(factor[0]))}};
    });
  }

  template <class Place>
  MONOFOLD_DEVICE static void multiply(const Arguments& call, const Staged& tile,
                                       const void* indices, char* x, int width) {
    const ProductArrays& arrays = call.arrays;
    // The indices are as old as the plan, but the values and x may be the previous kernel's.
    const auto places = load_entries<Place>(tile, indices);
    await_previous_kernel();
    const auto values = load_values(tile, arrays);
    x = advanced(x, 0);
    const auto factors = tile.load_each([&](int turn) {
      Place place = places[turn][0];
      if constexpr (kSame<Place, Column>) place = min(place, static_cast<Place>(arrays.last_index));
      const char* row = x + static_cast<int64_t>(place) * arrays.x.row_stride;
      Array<Packet<X, 1>, Width> elements;
      MONOFOLD_UNROLL
      for (int i = 0; i < Width; ++i) {
        elements[i] = *reinterpret_cast<const Packet<X, 1>*>(row + min(i, width - 1) *
                                                                       arrays.x.column_stride);
      }
      return elements;
    });
    take_node_tag(call.tiling.rows, call.scratch);
    tile.stage([&](int turn) {
      Products products;
      MONOFOLD_UNROLL
      for (int i = 0; i < Width; ++i) {
        products[i] =
            Semiring<T>::times(convert<T>(values[turn][0]), convert<T>(factors[turn][i][0]));
      }
      return products;
    });
  }
};

}  // namespace monofold::detail::cuda
