#include "runtime/cpu/stage.hpp"

#include "runtime/cpu/box.hpp"
#include "runtime/cpu/transfer.hpp"

namespace monofold::detail::cpu {
namespace {

// What a subtile takes of the buffer. Rows suit the first-level cache. Other subtiles need lines
// that are both long and many.
constexpr int kRowBytes = 16 << 10;
constexpr int kMatrixBytes = 32 << 10;
// The processor's own prefetcher keeps up with a span that comes from the caches.
constexpr int kCachedBytes = 4 << 20;
// Lines whose length is a multiple of the first get the second more. Otherwise a transposition
// would find them all in a few sets of the cache.
constexpr int kEvenLength = 64;
constexpr int kPadding = 16;
// A straight tile with fewer elements costs more to start than to copy.
constexpr int kLeastInPlace = 1024;
// So many consecutive elements are read nearly as fast as a long run.
constexpr int kSpanElements = 256;

}  // namespace

Stage::Stage(const Problem& problem, const Lineup& lineup) : problem_(problem), lineup_(lineup) {
  const Layout& layout = problem.arrays.layout;
  int all_bytes = 0;
  int staged_bytes = 0;
  int widest = 0;
  bool shares_first_axis = true;
  for (int i = lineup.first_operand; i < lineup.end_operand; ++i) {
    slots_[i] = {};
    if (i == lineup.unused_operand) continue;
    const Operand& array = problem.arrays.operands[i];
    const NearestAxis nearest(layout, array);
    const bool is_raw = lineup.takes_any_byte && problem.element_size(i) == 1 &&
                        problem.cast[i] == problem.stored[i];
    Slot& slot = slots_[i];
    slot.keeps_bits = is_raw || Transfer(problem, i, lineup.types[i]).keeps_bits();
    slot.has_dense_lines =
        (in_columns() ? array.kept_strides : array.folded_strides)[0] == problem.element_size(i);
    slot.is_transposed = nearest.exists && nearest.is_kept != in_columns();
    slot.offset = all_bytes;
    const int size = size_of(lineup.types[i]);
    all_bytes += size;
    staged_bytes += slot.keeps_bits && slot.has_dense_lines ? 0 : size;
    widest = max(widest, max(size, problem.element_size(i)));
    transposed_ += slot.is_transposed ? 1 : 0;
    shares_first_axis &= !nearest.is_kept || nearest.index == 0;
  }
  is_dense_ = staged_bytes == 0;
  const int stored_bytes = problem.sum_of_sizes(lineup.first_operand, lineup.end_operand);
  is_far_ =
      static_cast<double>(problem.sequences() * problem.length()) * stored_bytes > kCachedBytes;
  // Inputs and outputs take their turns in the cache.
  const bool writes = lineup.end_operand > problem.op.inputs;
  const bool is_matrix = in_columns() || transposes() || layout.folded.rank > 1;
  // A power of two, which leaves the buffer a fifth for padding.
  const auto fitting = [](int bytes, int each) { return bytes >> subtree_height(0, 2 * each - 1); };
  room_ = min(
      fitting(is_matrix ? kMatrixBytes : kRowBytes, max(staged_bytes / (writes ? 2 : 1), widest)),
      fitting(sizeof(Buffer) / 5 * 4, all_bytes));
  for (int i = lineup.first_operand; i < lineup.end_operand; ++i) slots_[i].offset *= room_ / 4 * 5;

  if (in_columns()) {
    const bool are_all_rows = transposed_ == lineup.end_operand - lineup.first_operand;
    // Where few sequences are neighbours, more of their lines make up for it.
    const auto few = static_cast<int>(kSpanElements / layout.kept.extents[0]);
    const int lines =
        are_all_rows ? kSpanElements : max(transposes() ? 64 : lineup.least_lines, few);
    together_ = max(room_ / lines, monofold_simd::kMaxLanes);
  } else if (transposes()) {
    const int64_t neighbours = shares_first_axis ? layout.kept.extents[0] : layout.kept.count;
    // The loops on rows start at whole vectors.
    together_ = static_cast<int>(min<int64_t>(neighbours, min(kMostTogether, room_ / 32)));
  } else {
    together_ = 1;
  }
}

Tile Stage::first_subtile(const Tile& tile, int most_sequences) const {
  constexpr int kUnit = monofold_simd::kMaxLanes;
  const Layout& layout = problem_.arrays.layout;
  // No fewer sequences than the lanes are left for later.
  const auto take = [&](int most) {
    const int rest = tile.count - most;
    const bool is_awkward = rest < lineup_.least_lanes && most >= 2 * lineup_.least_lanes;
    return rest <= 0 ? tile.count : is_awkward ? tile.count - lineup_.least_lanes : most;
  };
  const int64_t line = layout.kept.extents[0];
  if (is_dense_ && cpu::is_straight(layout.folded, tile.start, tile.length)) {
    const int64_t straight = layout.kept.rank == 1 ? tile.count : line - tile.first % line;
    const int count = straight < tile.count && straight <= most_sequences
                          ? static_cast<int>(straight)
                          : take(most_sequences);
    if (count >= lineup_.least_lanes && count <= straight &&
        (count == tile.count || count * tile.length >= kLeastInPlace)) {
      return {tile.first, count, tile.start, tile.length};
    }
  }
  int count = min(tile.count, most_sequences);
  if (max(count, lineup_.least_lanes) * tile.length > room_) {
    count = min(count, max(together_, static_cast<int>(room_ / tile.length)));
  }
  if (count < tile.count) {
    // Whole lines of the fastest axis make one box.
    const bool takes_lines = line < count && (line >= kUnit || !in_columns() || count > 4 * kUnit);
    const int unit = takes_lines ? static_cast<int>(line) : kUnit;
    count = take(count > unit ? count - count % unit : count);
  }
  const int fits = room_ / max(count, lineup_.least_lanes);
  return {tile.first, count, tile.start,
          tile.length <= fits ? tile.length : int64_t{1} << subtree_height(0, fits)};
}

Stage::Staged Stage::read(int input, const Tile& tile, Buffer& buffer) const {
  const int64_t next = distance_to_next(input, tile);
  if (is_in_place(input, tile)) return {lines_of(input, tile), next};
  const Lines lines = lines_in(buffer, input, tile);
  const Tile readable = {tile.first, tile.count, tile.start, tile.length - unread(tile)};
  if (readable.length == 0) return {lines, 0};
  // Memory stays busy if the loops that follow do the prefetching, which they can for one span.
  const int bytes = problem_.element_size(input);
  const bool is_span = lineup_.prefetches && next == tile.count * tile.length * bytes &&
                       size_of(lineup_.types[input]) >= bytes;
  copy(input, readable, lines, is_span ? 0 : next);
  if (tile.count < lineup_.least_lanes) {
    const int size = size_of(lineup_.types[input]);
    Box box(lines.first, lines.first + tile.count * size);
    box.add(lineup_.least_lanes - tile.count, 0, size);
    box.add(readable.length, lines.stride, lines.stride);
    move_box(box, size, false, 0);
  }
  if (!is_span) return {lines, 0};
  const int64_t origin = reinterpret_cast<int64_t>(first_element(input, tile)) -
                         reinterpret_cast<int64_t>(lines.first);
  return {lines, origin + next, origin};
}

Stage::Staged Stage::place_for(int output, const Tile& tile, Buffer& buffer) const {
  if (is_in_place(output, tile)) return {lines_of(output, tile), distance_to_next(output, tile)};
  return {lines_in(buffer, output, tile), 0};
}

void Stage::write(int output, const Tile& tile, Buffer& buffer) const {
  if (is_in_place(output, tile)) return;
  copy(output, tile, lines_in(buffer, output, tile), distance_to_next(output, tile));
}

bool Stage::is_in_place(int operand, const Tile& tile) const {
  const Slot& slot = slots_[operand];
  return slot.keeps_bits && slot.has_dense_lines && tile.count >= lineup_.least_lanes &&
         is_straight(tile);
}

int64_t Stage::distance(const Tile& from, const Tile& to) const {
  if (!is_in_place(0, from) || !is_in_place(0, to)) return 0;
  return first_element(0, to) - first_element(0, from);
}

bool Stage::is_straight(const Tile& tile) const {
  const Layout& layout = problem_.arrays.layout;
  return cpu::is_straight(layout.kept, tile.first, tile.count) &&
         cpu::is_straight(layout.folded, tile.start, tile.length);
}

char* Stage::first_element(int operand, const Tile& tile) const {
  const Layout& layout = problem_.arrays.layout;
  const Operand& array = problem_.arrays.operands[operand];
  return array.sequence(layout, tile.first) +
         layout.folded.offset(tile.start, array.folded_strides);
}

Lines Stage::lines_of(int operand, const Tile& tile) const {
  const Operand& array = problem_.arrays.operands[operand];
  return {first_element(operand, tile),
          (in_columns() ? array.folded_strides : array.kept_strides)[0]};
}

Lines Stage::lines_in(Buffer& buffer, int operand, const Tile& tile) const {
  const int64_t width = in_columns() ? max(tile.count, lineup_.least_lanes) : tile.length;
  const int padding = slots_[operand].is_transposed && width % kEvenLength == 0 ? kPadding : 0;
  return {buffer.bytes + slots_[operand].offset,
          (width + padding) * size_of(lineup_.types[operand])};
}

// A thread goes on with the same sequences, and then with the next ones.
int64_t Stage::distance_to_next(int operand, const Tile& tile) const {
  const Layout& layout = problem_.arrays.layout;
  const Operand& array = problem_.arrays.operands[operand];
  const int64_t along = layout.folded.offset(tile.start, array.folded_strides);
  const int64_t end = tile.start + tile.length;
  int64_t distance = 0;
  // Lines beyond the last may lie in pages that do not exist, which are slow to prefetch.
  const bool has_more = end + (in_columns() ? tile.length : 1) <= problem_.length();
  if (has_more && array.folded_strides[0] != 0) {
    distance = layout.folded.offset(end, array.folded_strides) - along;
  } else if (tile.first + tile.count < problem_.sequences()) {
    distance = layout.kept.offset(tile.first + tile.count, array.kept_strides) -
               layout.kept.offset(tile.first, array.kept_strides) - along;
  }
  // With few gaps, the next tile follows this one.
  const bool follows = distance >= tile.count * tile.length * problem_.element_size(operand) &&
                       distance <= 3 * tile.count * tile.length * problem_.element_size(operand);
  return follows && !is_far_ ? 0 : distance;
}

void Stage::copy(int operand, const Tile& tile, const Lines& buffer, int64_t ahead) const {
  const Slot& slot = slots_[operand];
  if (slot.keeps_bits) return move(operand, tile, buffer, ahead);
  const auto width = static_cast<int>(in_columns() ? tile.count : tile.length);
  const auto lines = static_cast<int>(in_columns() ? tile.length : tile.count);
  if (!slot.has_dense_lines || width < monofold_simd::kMaxLanes || !is_straight(tile)) {
    return copy_through(operand, tile, buffer, ahead);
  }
  Transfer(problem_, operand, lineup_.types[operand])
      .convert(lines_of(operand, tile), buffer, width, lines, ahead);
}

// Elements are converted only between dense lines.
[[gnu::noinline]] void Stage::copy_through(int operand, const Tile& tile, const Lines& buffer,
                                           int64_t ahead) const {
  alignas(64) char elements[kMatrixBytes / 4 * 5];
  const DType type = lineup_.types[operand];
  const Lines between = {elements, buffer.stride / size_of(type) * problem_.element_size(operand)};
  const bool reads = operand < problem_.op.inputs;
  if (reads) move(operand, tile, between, ahead);
  // Lines too short for a vector are converted as one, with the lanes that pad them.
  const auto width =
      static_cast<int>(in_columns() ? max(tile.count, lineup_.least_lanes) : tile.length);
  Transfer(problem_, operand, type)
      .convert(between, buffer, width, static_cast<int>(in_columns() ? tile.length : tile.count),
               0);
  if (!reads) move(operand, tile, between, ahead);
}

void Stage::move(int operand, const Tile& tile, const Lines& buffer, int64_t ahead) const {
  const Layout& layout = problem_.arrays.layout;
  const Operand& array = problem_.arrays.operands[operand];
  const int size = problem_.element_size(operand);
  Box box(array.data, buffer.first);
  for (int i = problem_.op.inputs; i < problem_.operand_count(); ++i) {
    const Operand& out = problem_.arrays.operands[i];
    box.has_written_gaps |= out.lowest < array.end && array.lowest < out.end;
  }
  box.for_each_part(layout.kept, array.kept_strides, tile.first, tile.count,
                    in_columns() ? size : buffer.stride, [&] {
                      box.for_each_part(layout.folded, array.folded_strides, tile.start,
                                        tile.length, in_columns() ? buffer.stride : size, [&] {
                                          move_box(box, size, operand >= problem_.op.inputs, ahead);
                                        });
                    });
}

}  // namespace monofold::detail::cpu
