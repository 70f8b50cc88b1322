#include "runtime/cpu/stage.hpp"

#include "core/broadcast.hpp"
#include "runtime/cpu/tuning.hpp"

namespace monofold::detail::cpu {
namespace {

// A line shorter than this costs more to start than to copy.
constexpr int kShortLine = 16;
// Rows are buffered in subtiles that suit the first-level cache. Columns need long lines and many.
constexpr int kRowBufferBytes = 1 << 13;
constexpr int kBufferedColumns = 256;
// Lines of columns are too short and too far apart for the processor's own prefetcher.
constexpr int kLinesAhead = 8;

}  // namespace

Stage::Stage(const Problem& problem, const VectorForm& form, bool writes,
             decltype(ReduceLoops::lift) lift)
    : problem_(problem),
      form_(form),
      lift_(lift),
      in_columns_(problem.lies_in_columns()),
      writes_(writes),
      inputs_(lift != nullptr ? 1 : problem.op.inputs - (form.own_start ? 1 : 0)),
      first_type_(form.lanes) {
  if (problem.op.keeps_first_input_wide && promote(problem.stored[0], form.lanes) != form.lanes) {
    first_type_ = DType::float64;
  }
  for (int i = 0; lift == nullptr && i < output() + (writes ? 1 : 0); ++i) {
    const Operand& array = problem.arrays.operands[i];
    is_dense_[i] =
        Transfer(problem, i, type_of(i)).keeps_bits() &&
        (in_columns_ ? array.kept_strides : array.folded_strides)[0] == size_of(type_of(i));
  }
  // Lines that are read anyway gain nothing.
  bypasses_cache_ =
      writes && problem.arrays.operands[0].data != problem.arrays.operands[output()].data &&
      problem.sequences() * problem.length() >= cpu_tuning().uncached_bytes / size_of(form.lanes);
}

std::optional<Halves> Stage::split(const Tile& tile) const {
  using namespace monofold_simd;
  const Extents& kept = problem_.arrays.layout.kept;
  if (kept.extents[0] >= kShortLine && !cpu::is_straight(kept, tile.first, tile.count)) {
    const int64_t rest_of_line = kept.extents[0] - tile.first % kept.extents[0];
    return Halves::of_sequences(tile, static_cast<int>(rest_of_line));
  }
  const int64_t line_bytes = int64_t{tile.count} * size_of(form_.lanes);
  const bool stays = is_in_place(0, tile) && is_in_place(inputs_ - 1, tile) &&
                     (!writes_ || is_in_place(output(), tile));
  const int room = in_columns_ ? int{sizeof(Buffer)} : kRowBufferBytes;
  const bool fits = stays || bytes_before(inputs_, tile) <= room;
  const bool is_wide = in_columns_ && line_bytes > kNarrowBytes;
  if (fits && tile.length <= (is_wide && !writes_ ? kLongestColumn : kLongestRow)) return {};
  if (in_columns_ ? fits || tile.count <= kBufferedColumns : tile.count == 1) {
    return Halves::of_elements(tile);
  }
  return Halves::of_sequences(tile, 1 << subtree_height(0, tile.count - 1));
}

Panel Stage::read(const Tile& tile, Buffer& buffer, int unread) const {
  const auto input = [&](int i) {
    if (is_in_place(i, tile)) return lines_of(i, tile);
    copy(i, {tile.first, tile.count, tile.start, tile.length - unread}, lines_in(buffer, i, tile));
    return lines_in(buffer, i, tile);
  };
  return {input(0),
          tile.count,
          static_cast<int>(tile.length),
          problem_.arrays.layout.first_index + tile.start,
          form_.smallest,
          inputs_ > 1 ? input(1) : Lines{},
          first_type_ == DType::float64};
}

int64_t Stage::distance(const Tile& from, const Tile& to) const {
  if (!is_in_place(0, from) || !is_in_place(0, to)) return 0;
  return lines_of(0, to).first - lines_of(0, from).first;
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

int64_t Stage::bytes_before(int input, const Tile& tile) const {
  const int size = input == 0 ? 0 : size_of(first_type_) + (input - 1) * size_of(form_.lanes);
  return size * tile.count * tile.length;
}

Lines Stage::lines_in(Buffer& buffer, int input, const Tile& tile) const {
  return {buffer.bytes + bytes_before(input, tile),
          (in_columns_ ? tile.count : tile.length) * size_of(type_of(input))};
}

void Stage::copy(int operand, const Tile& tile, const Lines& buffer) const {
  const int size = size_of(type_of(operand));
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

  const Transfer transfer(problem_, operand, type_of(operand));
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
        prefetch_lines(there.first, (i + kLinesAhead) * there.stride, width * step);
      }
      transfer.copy({problem_, !in_columns_, first_line + i}, first, width,
                    buffer.first + i * buffer.stride, size);
    }
  }
}

}  // namespace monofold::detail::cpu
