#include "cpu/stage.hpp"

namespace monofold::detail::cpu {
namespace {

// A line shorter than this costs more to start than to copy.
constexpr int kShortLine = 16;
// Rows are buffered in pieces that suit the first-level cache. Columns need long lines and many.
constexpr int kRowBufferBytes = 1 << 13;
constexpr int kBufferedColumns = 256;
// Lines of columns are too short and too far apart for the processor's own prefetcher.
constexpr int kLinesAhead = 8;

void prefetch(const char* first, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += 64) __builtin_prefetch(first + i);
}

}  // namespace

Stage::Stage(const Problem& problem, const VectorForm& form, bool writes,
             decltype(ReduceLoops::lift) lift)
    : problem_(problem),
      form_(form),
      lift_(lift),
      in_columns_(problem.lies_in_columns()),
      writes_(writes) {
  for (int i = kInput; lift == nullptr && i <= (writes ? kOutput : kInput); ++i) {
    const Operand& array = problem.arrays.operands[i];
    is_dense_[i] =
        Transfer(problem, i, form.lanes).keeps_bits() &&
        (in_columns_ ? array.kept_strides : array.folded_strides)[0] == size_of(form.lanes);
  }
}

std::optional<Halves> Stage::split(const Tile& tile) const {
  using namespace monofold_simd;
  const Extents& kept = problem_.arrays.layout.kept;
  if (kept.extents[0] >= kShortLine && !cpu::is_straight(kept, tile.first, tile.count)) {
    const int64_t rest_of_line = kept.extents[0] - tile.first % kept.extents[0];
    return Halves::of_sequences(tile, static_cast<int>(rest_of_line));
  }
  const int64_t bytes = tile.count * tile.length * size_of(form_.lanes);
  const bool fits = bytes <= (in_columns_ ? int{sizeof(Buffer)} : kRowBufferBytes) ||
                    (is_in_place(kInput, tile) && (!writes_ || is_in_place(kOutput, tile)));
  if (fits && tile.length <= (in_columns_ ? kLongestColumn : kLongestRow)) return {};
  if (in_columns_ ? fits || tile.count <= kBufferedColumns : tile.count == 1) {
    return Halves::of_elements(tile);
  }
  return Halves::of_sequences(tile, 1 << subtree_height(0, tile.count - 1));
}

Panel Stage::read(const Tile& tile, Buffer& buffer, int unread) const {
  const bool stays = is_in_place(kInput, tile);
  const Lines lines = stays ? lines_of(kInput, tile) : lines_in(buffer, tile);
  if (!stays) copy(kInput, {tile.first, tile.count, tile.start, tile.length - unread}, lines);
  return {lines, tile.count, static_cast<int>(tile.length),
          problem_.arrays.layout.first_index + tile.start, form_.smallest};
}

bool Stage::is_straight(const Tile& tile) const {
  const Layout& layout = problem_.arrays.layout;
  return cpu::is_straight(layout.kept, tile.first, tile.count) &&
         cpu::is_straight(layout.folded, tile.start, tile.length);
}

bool Stage::is_in_place(int operand, const Tile& tile) const {
  return is_dense_[operand] && is_straight(tile);
}

Lines Stage::lines_of(int operand, const Tile& tile) const {
  const Layout& layout = problem_.arrays.layout;
  const Operand& array = problem_.arrays.operands[operand];
  return {
      array.sequence(layout, tile.first) + layout.folded.offset(tile.start, array.folded_strides),
      (in_columns_ ? array.folded_strides : array.kept_strides)[0]};
}

Lines Stage::lines_in(Buffer& buffer, const Tile& tile) const {
  return {buffer.bytes, (in_columns_ ? tile.count : tile.length) * size_of(form_.lanes)};
}

void Stage::copy(int operand, const Tile& tile, const Lines& buffer) const {
  const int size = size_of(form_.lanes);
  const auto length = static_cast<int>(tile.length);
  const int lines = in_columns_ ? length : tile.count;
  const int width = in_columns_ ? tile.count : length;
  const int64_t first_line = in_columns_ ? tile.start : tile.first;
  const int64_t first = in_columns_ ? tile.first : tile.start;
  if (lift_ != nullptr) {
    for (int i = 0; i < lines; ++i) {
      for (int done = 0; done < width; done += kBlock) {
        lift_({problem_, !in_columns_, first_line + i}, first + done, min(kBlock, width - done),
              buffer.first + i * buffer.stride + done * size);
      }
    }
    return;
  }

  const Transfer transfer(problem_, operand, form_.lanes);
  const Operand& array = problem_.arrays.operands[operand];
  const int64_t step = (in_columns_ ? array.kept_strides : array.folded_strides)[0];
  const Lines there = lines_of(operand, tile);
  const bool straight = is_straight(tile);
  if (straight && there.stride == width * step && buffer.stride == width * size) {
    transfer.copy(there.first, step, buffer.first, size, lines * width);
  } else if (width < min(lines, kShortLine)) {
    for (int i = 0; i < width; ++i) {
      transfer.copy({problem_, in_columns_, first + i}, first_line, lines, buffer.first + i * size,
                    buffer.stride);
    }
  } else {
    for (int i = 0; i < lines; ++i) {
      if (straight && i + kLinesAhead < lines && step <= 2 * size) {
        prefetch(there.first + (i + kLinesAhead) * there.stride, width * step);
      }
      transfer.copy({problem_, !in_columns_, first_line + i}, first, width,
                    buffer.first + i * buffer.stride, size);
    }
  }
}

}  // namespace monofold::detail::cpu
