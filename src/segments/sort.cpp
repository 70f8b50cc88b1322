#include "segments/sort.hpp"

#include <bit>

#include "core/steps.hpp"
#include "segments/cpu_sort.hpp"

namespace monofold::detail {
namespace {

DType unsigned_type(int bytes) {
  constexpr DType kTypes[] = {DType::uint8, DType::uint16, DType::uint32, DType::uint64};
  return kTypes[floor_log2(bytes)];
}

void count_digits(const gpu::Queue& queue, DType id_type, const DigitCounting& counting) {
  constexpr int64_t kBlocksPerMultiprocessor = 4;
  const int64_t count = counting.keys.count;
  const int64_t blocks =
      min(ceil_div(count, kCountedKeys * kSortThreads),
          kBlocksPerMultiprocessor * queue.facts().multiprocessors + (count >> 30));
  queue.launch(queue.context().kernel({"segments/sort", gpu::Tokens(), "CountDigits", id_type}),
               {blocks, kSortThreads, 1, {}}, &counting);
}

void sort_on_gpu(const Target& target, Storage& working, const Keys& given, const SortKeys& keys,
                 const Positions& items, const OutputView& sorted, const OutputView* offsets) {
  const gpu::Queue& queue = *target.queue();
  const int bits = max<int>(std::bit_width(keys.highest), 1);
  const int passes = ceil_div(bits, kSortDigitBits);
  const int digit_bits = ceil_div(bits, passes);
  const int key_bytes = bits > 32 ? 8 : 4;
  const int item_bytes = size_of(sorted.dtype());
  const int64_t tiles =
      ceil_div(keys.count, sorted_per_thread(key_bytes, item_bytes) * kSortThreads);

  // One allocation has the counts, and then the buffers between which the passes alternate.
  const int64_t counted = int64_t{passes} * kSortThreads;
  const int64_t cleared = 8 * (counted + (tiles << digit_bits));
  const int64_t padded = round_up(keys.count, kGpuLineBytes);
  const int key_buffers = min(passes - (offsets == nullptr ? 1 : 0), 2);
  const int64_t keys_at = round_up(cleared, kGpuLineBytes);
  const int64_t items_at = keys_at + key_buffers * padded * key_bytes;
  auto* memory = static_cast<char*>(
      working.vector(target, DType::uint8, items_at + (passes > 1 ? padded * item_bytes : 0))
          .data());
  auto* counts = reinterpret_cast<uint64_t*>(memory);
  queue.clear(memory, static_cast<std::size_t>(cleared));
  DType id_type = given.array.dtype();
  count_digits(queue, id_type, {keys, passes, digit_bits, counts, given.findings});

  SortPass pass{keys, items, 0, digit_bits, counts, counts + counted, nullptr, nullptr};
  for (int left = passes - 1; left >= 0; --left, ++pass.number, pass.digit_counts += kSortThreads) {
    char* own_keys = memory + keys_at + pass.number % 2 * padded * key_bytes;
    char* own_items = left % 2 == 0 ? static_cast<char*>(sorted.data()) : memory + items_at;
    pass.sorted_keys = left > 0 || offsets != nullptr ? own_keys : nullptr;
    pass.sorted_items = own_items;
    queue.launch(queue.context().kernel({"segments/sort", gpu::Tokens(), "SortTiles", id_type,
                                         unsigned_type(key_bytes), unsigned_type(item_bytes)}),
                 {tiles, kSortThreads, 1, {}}, &pass);
    id_type = unsigned_type(key_bytes);
    pass.keys.ids = {own_keys, key_bytes, key_bytes, false};
    pass.items = {{own_items, item_bytes, item_bytes, false}};
  }
  if (offsets == nullptr) return;
  for_each(target, offsets->size(),
           CountKeysUnder{pass.keys.ids, keys.count, highest<int64_t>(), 0, integers_of(*offsets)});
}

}  // namespace

OutputView sort_by_keys(const Target& target, Storage& storage, const Keys& keys,
                        const InputView* items, Storage::Life working, const OutputView* offsets) {
  const int64_t count = keys.array.size();
  OutputView sorted =
      storage.vector(target, items != nullptr ? items->dtype() : position_type(count), count);
  if (count == 0) {
    if (offsets != nullptr)
      for_each(target, offsets->size(), CountKeysUnder{{}, 0, 1, 0, integers_of(*offsets)});
    return sorted;
  }
  const int64_t highest_key = max<int64_t>(keys.range.count - (keys.drops ? 0 : 1), 0);
  const SortKeys sorting{integers_of(keys.array), count, keys.range,
                         static_cast<uint64_t>(highest_key)};
  const Positions listed = items != nullptr ? Positions{integers_of(*items)} : Positions{};
  Storage memory(target, working);
  if (target.queue() != nullptr) {
    sort_on_gpu(target, memory, keys, sorting, listed, sorted, offsets);
  } else {
    cpu::sort({sorting, keys.findings, listed, integers_of(sorted),
               offsets != nullptr ? integers_of(*offsets) : Integers{},
               [&](int64_t bytes) { return memory.vector(target, DType::uint8, bytes).data(); }});
  }
  return sorted;
}

OutputView vector_for_offsets(const Target& target, Storage& storage, const Keys& keys) {
  // A range that leaves no room for the end is too large for any memory as it is.
  const int64_t count = keys.range.count + (keys.range.count < highest<int64_t>() ? 1 : 0);
  return storage.vector(target, position_type(keys.array.size()), count);
}

}  // namespace monofold::detail
