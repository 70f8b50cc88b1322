#include "segments/sort.hpp"

#include <monofold/detail/segments/sort_pass.hpp>
#include <monofold/scan.hpp>

#include <numeric>

#include "core/steps.hpp"

namespace monofold::detail {
namespace {

void sort_on_cpu(const SortPass& pass) {
  int64_t next[kSortDigits] = {};
  for (int64_t i = 0; i < pass.count; ++i) ++next[pass.digit(pass.key(i))];
  std::exclusive_scan(std::begin(next), std::end(next), next, int64_t{0});
  for (int64_t i = 0; i < pass.count; ++i) {
    const int64_t key = pass.key(i);
    pass.move(i, key, next[pass.digit(key)]++);
  }
}

void sort_on_gpu(const gpu::Queue& queue, const SortPass& pass) {
  const auto launch = [&](bool moves) {
    queue.launch(queue.context().kernel({"segments/sort", gpu::Tokens(), "SortTiles", moves}),
                 {ceil_div(pass.tiles, kSortWarps), kSortWarps * kWarpSize, 1, {}}, &pass);
  };
  const auto places = view(pass.places, {pass.tiles * kSortDigits});
  launch(false);
  cumsum(queue.device(), places, places, {.exclusive = true});
  launch(true);
}

}  // namespace

OutputView sort_positions(const Target& target, Storage& storage, const Keys& keys,
                          const InputView* positions, Storage::Life working) {
  constexpr int64_t kWantedTiles = 4096;
  const int64_t count = keys.array.size();
  const OutputView sorted = storage.vector(target, position_type(count), count);
  if (count == 0) return sorted;
  const int passes = floor_log2(keys.bound - 1) / kSortDigitBits + 1;

  Storage memory(target, working);
  const auto vector_if = [&](bool is_needed, DType dtype) {
    return is_needed ? integers_of(memory.vector(target, dtype, count)) : Integers{};
  };
  // By how many passes are left, so that the last writes the result.
  const Integers all_positions[] = {integers_of(sorted), vector_if(passes > 1, sorted.dtype())};
  const Integers all_keys[] = {vector_if(passes > 2, position_type(keys.bound)),
                               vector_if(passes > 1, position_type(keys.bound))};

  SortPass pass{};
  pass.keys = integers_of(keys.array);
  if (positions != nullptr) pass.positions = {integers_of(*positions)};
  pass.count = count;
  pass.bound = keys.bound;
  if (target.queue() != nullptr) {
    pass.tile_length =
        clamp<int64_t>(ceil_pow2(count / kWantedTiles), kSortDigits, 16 * kSortDigits);
    pass.tiles = ceil_div(count, pass.tile_length);
    pass.places =
        static_cast<int64_t*>(memory.vector(target, DType::int64, pass.tiles * kSortDigits).data());
  }
  for (int left = passes - 1; left >= 0; --left, pass.shift += kSortDigitBits) {
    pass.is_first = pass.shift == 0;
    pass.sorted_keys = left > 0 ? all_keys[left % 2] : Integers{};
    pass.sorted_positions = all_positions[left % 2];
    target.queue() != nullptr ? sort_on_gpu(*target.queue(), pass) : sort_on_cpu(pass);
    pass.keys = pass.sorted_keys;
    pass.positions = {pass.sorted_positions};
  }
  return sorted;
}

OutputView offsets_of_keys(const Target& target, Storage& storage, const Keys& keys,
                           const InputView& order) {
  // A bound that leaves no room for the end is too large for any memory as it is.
  const int64_t count = keys.bound + (keys.bound < highest<int64_t>() ? 1 : 0);
  const OutputView offsets = storage.vector(target, position_type(order.size()), count);
  for_each(target, count,
           CountKeysUnder{integers_of(keys.array),
                          order.size(),
                          keys.bound,
                          {integers_of(order)},
                          0,
                          integers_of(offsets)});
  return offsets;
}

}  // namespace monofold::detail
