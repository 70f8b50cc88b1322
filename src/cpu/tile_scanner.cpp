#include "cpu/tile_scanner.hpp"

namespace monofold::detail::cpu {

TileScanner::TileScanner(const Problem& problem, const ScanLoops& loops, const VectorForm& form)
    : problem_(problem), loops_(loops), vectors_(vector_loops(form)) {
  constexpr int kLeastColumns = 16;
  constexpr int kShortRow = 32;
  if (vectors_.scan_rows != nullptr && !form.own_lift && !form.own_finish) {
    in_columns_ = stage_.emplace(problem, form, true).in_columns();
  } else {
    in_columns_ = problem.sequences() >= kLeastColumns &&
                  (problem.lies_in_columns() || problem.length() < kShortRow);
  }
}

int TileScanner::most_columns() const {
  constexpr int kPageBytes = 4096;
  return stage_ ? kPageBytes / problem_.op.state_bytes : kBlock;
}

void TileScanner::scan(const Tile& tile, const Before& before, bool goes_on) const {
  if (!stage_) {
    return in_columns_ ? loops_.scan_columns(problem_, tile, before.states, before.stride)
                       : scan_rows_in_turn(tile, before);
  }
  if (in_columns_) return scan_in_vectors(tile, before);

  // The vector loops start at a whole vector, and keep account of whole vectors only.
  using monofold_simd::kMostLanes;
  const int64_t position = problem_.arrays.layout.first_index + tile.start;
  const int64_t head = min(round_up(position, kMostLanes) - position, tile.length);
  const int64_t tail = goes_on ? (tile.length - head) % kMostLanes : 0;
  const int64_t body = tile.length - head - tail;
  if (head > 0) scan_rows_in_turn({tile.first, 1, tile.start, head}, before);
  if (body > 0) scan_in_vectors({tile.first, tile.count, tile.start + head, body}, before);
  if (tail > 0) scan_rows_in_turn({tile.first, 1, tile.start + head + body, tail}, before);
}

void TileScanner::scan_in_vectors(const Tile& whole, const Before& before) const {
  stage_->transform(whole, [&](const Tile& tile, const Panel& panel, const Lines& results) {
    const int64_t column = in_columns_ ? tile.first - whole.first : 0;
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
