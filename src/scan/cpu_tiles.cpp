#include "scan/cpu_tiles.hpp"

namespace monofold::detail::cpu {

TileScanner::TileScanner(const Problem& problem, const ScanLoops& loops, const VectorForm& form)
    : problem_(problem), loops_(loops), vectors_(vector_loops(form)), own_start_(form.own_start) {
  constexpr int kMinColumns = 16;
  constexpr int kShortRow = 32;
  if (vectors_.scan_rows != nullptr && !form.own_lift && !form.own_finish) {
    in_columns_ = stage_.emplace(problem, form, true).in_columns();
  } else {
    in_columns_ = problem.sequences() >= kMinColumns &&
                  (problem.lies_in_columns() || problem.length() < kShortRow);
  }
}

// Long lines are read and written fastest, but each column has a state for each height.
int TileScanner::max_columns() const {
  constexpr int kMaxStateBytes = 1 << 19;
  if (!stage_) return kBlock;
  const int heights = floor_log2(problem_.arrays.layout.first_index + problem_.length()) + 1;
  return kMaxStateBytes / (heights * problem_.op.state_bytes) & -monofold_simd::kMaxLanes;
}

void TileScanner::scan(const Tile& tile, const Before& before, bool goes_on,
                       const Tile* next) const {
  if (!stage_) {
    return in_columns_ ? loops_.scan_columns(problem_, tile, before.states, before.stride)
                       : scan_rows_in_turn(tile, before);
  }
  const int64_t jump = next != nullptr ? stage_->distance(tile, *next) : 0;
  if (in_columns_) return scan_columns(tile, before, jump);

  // The vector loops start at a whole vector, and keep account of whole vectors only.
  using monofold_simd::kMaxLanes;
  const int64_t position = problem_.arrays.layout.first_index + tile.start;
  const int64_t start = round_up(max<int64_t>(position, own_start_ ? 1 : 0), kMaxLanes);
  const int64_t head = min(start - position, tile.length);
  const int64_t tail = goes_on ? (tile.length - head) % kMaxLanes : 0;
  const int64_t body = tile.length - head - tail;
  const int count = head > 0 ? 1 : tile.count;
  for (int64_t row = tile.first; row < tile.first + tile.count; row += count) {
    if (head > 0) scan_rows_in_turn({row, 1, tile.start, head}, before);
    if (body > 0) scan_in_vectors({row, count, tile.start + head, body}, before, jump);
    if (tail > 0) scan_rows_in_turn({row, 1, tile.start + head + body, tail}, before);
  }
}

void TileScanner::scan_columns(const Tile& tile, const Before& before, int64_t jump) const {
  if (!own_start_ || problem_.arrays.layout.first_index + tile.start > 0)
    return scan_in_vectors(tile, before, jump);
  for (int done = 0; done < tile.count; done += kBlock) {
    loops_.scan_columns(problem_, {tile.first + done, min(kBlock, tile.count - done), 0, 1},
                        before.states + done * problem_.op.state_bytes, before.stride);
  }
  if (tile.length > 1) scan_in_vectors({tile.first, tile.count, 1, tile.length - 1}, before, jump);
}

void TileScanner::scan_in_vectors(const Tile& whole, const Before& before, int64_t jump) const {
  stage_->transform(whole, [&](const Tile& tile, Panel panel, const Results& results) {
    const int64_t column = in_columns_ ? tile.first - whole.first : 0;
    panel.jump = jump;
    (in_columns_ ? vectors_.scan_columns : vectors_.scan_rows)(
        panel, {results, problem_.exclusive, panel.length - stage_->unread(tile),
                before.states + column * problem_.op.state_bytes, before.stride});
  });
}

void TileScanner::scan_rows_in_turn(const Tile& tile, const Before& before) const {
  const int64_t begin = problem_.arrays.layout.first_index + tile.start;
  for (int i = 0; i < tile.count; ++i) {
    loops_.scan_row(problem_, tile.first + i, begin, begin + tile.length, before.states);
  }
}

}  // namespace monofold::detail::cpu
