#include "scan/cpu_tiles.hpp"

#include "reduce/cpu_tiles.hpp"

namespace monofold::detail::cpu {

using monofold_simd::kMaxLanes;

TileScanner::TileScanner(const Problem& problem, const Loops& loops)
    : problem_(problem), loops_(loops), vectors_(vector_loops(loops.form)) {
  // A call with fewer elements is over before the general vector path has started.
  constexpr int kFewElements = 128;
  // From these lengths on, a sequence is worth taking by itself: by vector loops as it lies, by
  // those once it is transposed, and by the general path.
  constexpr int kShortRow = 16;
  constexpr int kMediumRow = 128;
  constexpr int kLongRow = 2048;
  const VectorForm& form = loops.form;
  const Layout& layout = problem.arrays.layout;
  const int64_t length = problem.length();
  const int64_t sequences = problem.sequences();
  // The vector loops take columns in runs of lines, and the rest one by one, which is slow.
  constexpr int kRun = 8;
  const bool is_ragged = length < 4 * (length % kRun) && sequences * length >= 8 * kFewElements &&
                         lanes_of(loops) != nullptr;
  const bool has_vectors = vectors_.scan_rows != nullptr && !form.own_finish && !is_ragged;
  if (!has_vectors && sequences * length >= kFewElements) lanes_ = lanes_of(loops);
  if (!has_vectors && lanes_ == nullptr) return;

  const bool reads_columns = problem.lies_in_columns();
  const NearestAxis written(layout, problem.arrays.operands[problem.op.inputs]);
  // The output's sequences can fill lines even where the input's are few to each.
  const int64_t neighbours =
      reads_columns && written.index == 0 ? layout.kept.extents[0] : sequences;
  const bool is_wide = neighbours >= (reads_columns && written.is_kept ? kMaxLanes / 2 : kMaxLanes);
  const bool lies_in_rows = !reads_columns && !written.is_kept;
  int shortest = has_vectors ? kMediumRow : kLongRow;
  if (has_vectors && lies_in_rows && !form.own_start) {
    shortest = form.fold == VectorFold::sum ? kShortRow : 2 * kShortRow;
  }
  const bool in_columns =
      (!lies_in_rows && is_wide) || (sequences >= kMaxLanes / 2 && length < shortest);
  stage_.emplace(problem, has_vectors ? lineup_of(problem, form, in_columns, true)
                                      : lineup_of(loops, problem, in_columns, true, true));
}

// Long lines are read and written fastest, but each column has a state for each height.
int TileScanner::widest() const {
  constexpr int kMaxStateBytes = 1 << 18;
  const auto few = static_cast<int>(min<int64_t>(problem_.sequences(), kMaxLanes));
  if (!stage_) return problem_.lies_in_columns() ? few : 1;
  if (!in_columns()) return stage_->together();
  const int heights = floor_log2(problem_.arrays.layout.first_index + problem_.length()) + 1;
  const int bytes = lanes_ != nullptr ? kMaxStateBytes : 2 * kMaxStateBytes;
  return max(bytes / (heights * problem_.op.state_bytes) & -kMaxLanes, kMaxLanes);
}

void TileScanner::scan(const Tile& tile, const Before& before, bool goes_on,
                       const Tile* next) const {
  if (!stage_) return scan_in_blocks(tile, before);
  const int64_t jump = next != nullptr ? stage_->distance(tile, *next) : 0;
  const int64_t position = problem_.arrays.layout.first_index + tile.start;
  // The vector loops cannot lift the first element of an operator that starts in its own way.
  const int64_t start = max<int64_t>(position, loops_.form.own_start ? 1 : 0);
  if (in_columns() && lanes_ != nullptr) {
    return scan_columns_in_lanes(problem_, loops_, *lanes_, *stage_, tile, before, goes_on);
  }
  if (in_columns()) {
    if (start > position) scan_in_blocks({tile.first, tile.count, 0, 1}, before);
    if (start - position == tile.length) return;
    return stage_->for_each_subtile(
        tile.after(start - position), monofold_simd::kLongestRow, [&](const Tile& subtile) {
          scan_in_vectors(subtile, from(before, subtile.first - tile.first), true, jump);
        });
  }

  // The loops on rows start at a whole vector, and keep account of whole vectors only.
  const int64_t head = min(round_up(start, kMaxLanes) - position, tile.length);
  const int64_t tail = goes_on ? (tile.length - head) % kMaxLanes : 0;
  const int64_t body = tile.length - head - tail;
  const int step = head > 0 ? before.stride : tile.count;
  for (Tile rest = tile; rest.count > 0; rest = rest.without(step)) {
    const int count = min(step, rest.count);
    if (head > 0) scan_in_blocks({rest.first, count, tile.start, head}, before);
    if (body > 0) scan_rows({rest.first, count, tile.start + head, body}, before, goes_on, jump);
    if (tail > 0) scan_in_blocks({rest.first, count, tile.start + head + body, tail}, before);
  }
}

void TileScanner::scan_rows(const Tile& tile, const Before& before, bool goes_on,
                            int64_t jump) const {
  const bool continues = problem_.arrays.layout.first_index + tile.start > 0;
  for (Tile rest = tile; rest.count > 0;) {
    // Rows that need room of their own must not wrap around it.
    const int room = before.stride - static_cast<int>((rest.first - tile.first) % before.stride);
    Tile subtile = stage_->first_subtile(rest);
    const int64_t longest = min<int64_t>(subtile.length, monofold_simd::kLongestRow);
    const bool are_whole = !continues && !goes_on && longest == tile.length;
    if (!are_whole) subtile.count = min(subtile.count, room);
    const Before own = are_whole ? before : from(before, before.stride - room);
    for (int64_t done = 0; done < tile.length; done += longest) {
      subtile.start = tile.start + done;
      subtile.length = min(longest, tile.length - done);
      if (lanes_ == nullptr) {
        scan_in_vectors(subtile, own, are_whole, jump);
      } else {
        scan_rows_in_lanes(problem_, loops_, *lanes_, *stage_, subtile, own,
                           goes_on || done + longest < tile.length);
      }
    }
    rest = rest.without(subtile.count);
  }
}

// Rows that are not whole each have their own subtrees before them, and so their own call.
void TileScanner::scan_in_vectors(const Tile& subtile, const Before& before, bool are_whole,
                                  int64_t jump) const {
  transform_panel(problem_, loops_.form, *stage_, subtile, [&](Panel panel, Results results) {
    panel.jump = jump;
    const auto scan = in_columns() ? vectors_.scan_columns : vectors_.scan_rows;
    const int readable = panel.length - stage_->unread(subtile);
    if (!are_whole) panel.count = 1;
    for (int row = 0; row < subtile.count; row += panel.count) {
      Panel own = panel;
      own.lines.first += row * panel.lines.stride;
      own.second.first += row * panel.second.stride;
      const Lines to = {results.lines.first + row * results.lines.stride, results.lines.stride};
      scan(own, {{to, results.bypass_cache, results.prefetches},
                 problem_.exclusive,
                 readable,
                 from(before, row).states,
                 before.stride});
    }
  });
}

// A block of each sequence in turn, while their cache lines are there.
void TileScanner::scan_in_blocks(const Tile& tile, const Before& before) const {
  const int64_t origin = problem_.arrays.layout.first_index;
  for (Tile rest = tile; rest.count > 0; rest = rest.without(before.stride)) {
    for (int64_t first = tile.start, end = first + tile.length; first < end;) {
      const auto count = static_cast<int>(min(end - first, kBlock - (origin + first) % kBlock));
      for (int i = 0; i < min(rest.count, before.stride); ++i) {
        scan_block(rest.first + i, first, count, from(before, i));
      }
      first += count;
    }
  }
}

[[gnu::noinline]] void TileScanner::scan_block(int64_t sequence, int64_t first, int count,
                                               const Before& before) const {
  const int64_t begin = problem_.arrays.layout.first_index + first;
  const bool is_start = loops_.form.own_start && begin == 0;
  if (is_start && count > RunLoops::kRun) {
    scan_block(sequence, 0, RunLoops::kRun, before);
    return scan_block(sequence, RunLoops::kRun, count - RunLoops::kRun, before);
  }
  if (loops_.runs != nullptr && !is_start) {
    return loops_.runs->scan(problem_, sequence, first, count, before.states, before.stride);
  }
  const int bytes = problem_.op.state_bytes;
  const int shift = problem_.exclusive ? 1 : 0;
  const int readable = count - (first + count == problem_.length() ? shift : 0);
  // An exclusive scan's results start one place earlier, and the last place is for a total.
  char* shifted = MONOFOLD_STACK_STATES((count + 2) * bytes);
  char* states = shifted + bytes;
  char* total = states + count * bytes;
  const auto subtree = [&](int height) { return before.states + height * before.stride * bytes; };
  const auto take_in_siblings = [&](int64_t position, char* some, int length) {
    for_each_height(position,
                    [&](int height) { loops_.take_in(problem_, subtree(height), some, length); });
  };
  const auto copy = [&](const char* state, char* to) {
    std::memcpy(to, state, static_cast<std::size_t>(bytes));
  };

  if (shift != 0 && begin == 0) make_identities(problem_, loops_, 1, shifted);
  if (shift != 0 && begin != 0) {
    copy(subtree(subtree_height(begin, begin)), shifted);
    take_in_siblings(begin & (begin - 1), shifted, 1);
  }
  if (readable > 0) loops_.lift(problem_, sequence, first, readable, nullptr, states);
  Range{begin, begin + readable}.for_each_subtree([&](int height, int64_t position) {
    char* own = states + (position - begin) * bytes;
    const int bounds[] = {0, 1 << height};
    loops_.scan(problem_, own, bounds, 1);
    copy(own + (bounds[1] - 1) * bytes, total);
    take_in_siblings(position, own, bounds[1]);
    for (; (position >> height & 1) != 0; ++height)
      loops_.take_in(problem_, subtree(height), total, 1);
    copy(total, subtree(height));
  });
  int64_t counts[kBlock];
  counts[0] = 0;  // overwritten, which compilers cannot tell
  for (int i = 0; i < count; ++i) counts[i] = begin + i + 1 - shift;
  loops_.store(Line::along(problem_, sequence), first, count, states - shift * bytes, counts);
}

Before TileScanner::from(const Before& before, int64_t sequence) const {
  return {before.states + sequence * problem_.op.state_bytes, before.stride};
}

}  // namespace monofold::detail::cpu
