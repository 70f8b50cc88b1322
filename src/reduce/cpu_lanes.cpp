#include "reduce/cpu_lanes.hpp"

#include <utility>

#include "runtime/cpu/range_flags.hpp"

namespace monofold::detail::cpu {
namespace {

// The states that wait to be joined should stay in the first-level cache.
constexpr int kLinesBytes = 16 << 10;
constexpr int kLeastLines = 8;
constexpr int kLineBytes = 8 << 10;
// The elements of a row that are transposed at once.
constexpr int kSpreadBytes = 16 << 10;

// The tree down some lines. read(first, count) gives the elements of up to `most` lines at a time.
template <class Read>
class LineTree {
 public:
  LineTree(const Problem& problem, const Lanes& lanes, int packs, int64_t most, const Read& read)
      : op_(problem.arrays.parameters),
        arrays_(problem.op.inputs),
        lanes_(lanes),
        packs_(packs),
        height_(lanes.plain_height),
        most_(most),
        read_(read) {}

  int line_bytes(const LaneLoops& loops) const {
    return packs_ * kPackLanes * loops.fields.state_bytes();
  }

  // Leaves a line of totals, and returns the loops whose states those are: the operator's own, or
  // if it `may_stay_plain` perhaps its plain ones.
  const LaneLoops& fold(int64_t first, int64_t count, char* totals, bool may_stay_plain = false,
                        bool tries_plain = true) const {
    const bool is_plain = tries_plain && lanes_.widen != nullptr;
    const LaneLoops& loops = is_plain ? lanes_.plain : lanes_.own;
    if (count > max(kLinesBytes / line_bytes(loops), kLeastLines) * loops.run) {
      char* earlier = MONOFOLD_STACK_STATES(line_bytes(lanes_.own));
      const int64_t left = left_length(count);
      fold(first, left, earlier, false, tries_plain);
      fold(first + left, count - left, totals, false, tries_plain);
      lanes_.own.take_in(op_, {earlier, totals, packs_});
    } else if (!is_plain) {
      fold_own(first, static_cast<int>(count), totals);
    } else {
      const bool stays_plain = may_stay_plain && count <= 1 << height_;
      if (try_plain(first, static_cast<int>(count), totals, stays_plain)) {
        return stays_plain ? lanes_.plain : lanes_.own;
      }
      // Factors that are all large or all small may still stay in range for a run.
      const int lowest = floor_log2(lanes_.plain.run);
      const bool retries =
          lanes_.scaling.split != nullptr && std::exchange(height_, lowest) > lowest;
      fold(first, count, totals, false, retries);
    }
    return lanes_.own;
  }

  // The same for fewer lines than a run, where a copy of the totals would be much of the work. It
  // has room for one line more than those, and calls use(loops, totals) unless they left the range.
  template <class Use>
  bool try_few(int64_t first, int count, char* lines, bool may_stay_plain, const Use& use) const {
    const bool is_plain = lanes_.widen != nullptr;
    const LaneLoops& loops = is_plain ? lanes_.plain : lanes_.own;
    char* totals = nullptr;
    const auto work = [&] {
      loops.lift(op_, read_(first, count), lines);
      totals = join(loops, lines, count, count);
    };
    if (is_plain ? !stays_in_range(work) : (work(), false)) return false;
    if (!is_plain || may_stay_plain) {
      use(loops, totals);
    } else {
      char* widened = lines + count * line_bytes(lanes_.own);
      lanes_.widen(totals, packs_, widened);
      use(lanes_.own, widened);
    }
    return true;
  }

 private:
  // A ragged run takes a line for each element.
  int room_for(const LaneLoops& loops, int count) const {
    return (count / loops.run + count % loops.run) * line_bytes(loops);
  }

  // These two are not inlined, or each level of the recursion would have their lines.
  [[gnu::noinline]] void fold_own(int64_t first, int count, char* totals) const {
    const LaneLoops& own = lanes_.own;
    char* lines = MONOFOLD_STACK_STATES(room_for(own, count));
    const int runs = fold_runs(own, first, count, lines);
    std::memcpy(totals, join(own, lines, runs, runs), static_cast<std::size_t>(line_bytes(own)));
  }

  [[gnu::noinline]] bool try_plain(int64_t first, int count, char* totals, bool stays_plain) const {
    const LaneLoops& plain = lanes_.plain;
    const int bytes = line_bytes(plain);
    const int own_bytes = line_bytes(lanes_.own);
    const int group = (1 << height_) / plain.run;
    const int groups = ((count - 1) >> height_) + 1;
    char* lines = MONOFOLD_STACK_STATES(room_for(plain, count));
    int runs = 0;
    const bool stayed_in_range = stays_in_range([&] {
      runs = fold_runs(plain, first, count, lines);
      join(plain, lines, runs, group);
    });
    if (stays_plain) {
      std::memcpy(totals, lines + (runs - 1) * bytes, static_cast<std::size_t>(bytes));
      return stayed_in_range;
    }
    char* widened = groups == 1 ? totals : MONOFOLD_STACK_STATES(groups * own_bytes);
    for (int i = 0; i < groups; ++i) {
      const char* total = lines + (min((i + 1) * group, runs) - 1) * bytes;
      if (!lanes_.widen(total, packs_, widened + i * own_bytes) && !stayed_in_range) return false;
    }
    if (groups > 1) {
      std::memcpy(totals, join(lanes_.own, widened, groups, groups),
                  static_cast<std::size_t>(own_bytes));
    }
    return true;
  }

  // Leaves a line of totals for each run of lines, and returns how many.
  int fold_runs(const LaneLoops& loops, int64_t first, int count, char* lines) const {
    const int bytes = line_bytes(loops);
    char* next = lines;
    for (int done = 0; done < count;) {
      LaneLines elements = read_(first + done, static_cast<int>(min<int64_t>(most_, count - done)));
      done += elements.lines;
      const int ragged = elements.lines & (loops.run - 1);
      const int whole = elements.lines -= ragged;
      if (whole > 0) loops.fold(op_, elements, next);
      next += whole / loops.run * bytes;
      if (ragged == 0) continue;
      loops.lift(op_, some_lines(elements, arrays_, whole, ragged), next);
      if (ragged > 1) {
        std::memcpy(next, join(loops, next, ragged, ragged), static_cast<std::size_t>(bytes));
      }
    }
    return ceil_div(count, loops.run);
  }

  // Folds lines in subtrees of `group`, each into its last line. Returns the last of all.
  char* join(const LaneLoops& loops, char* lines, int count, int group) const {
    const int bytes = line_bytes(loops);
    char* last = lines + (count - 1) * bytes;
    for (int width = 1, pairs = count / 2; width < min(count, group); width *= 2, pairs /= 2) {
      char* left = lines + (width - 1) * bytes;
      const int64_t step = 2 * width * bytes;
      if (pairs > 0) loops.take_in(op_, {left, left + width * bytes, packs_, 1, pairs, step});
      if (count - 2 * width * pairs > width)
        loops.take_in(op_, {left + pairs * step, last, packs_});
    }
    return last;
  }

  const Parameters& op_;
  int arrays_;
  const Lanes& lanes_;
  int packs_;
  mutable int height_;  // of the subtrees that are tried in plain arithmetic
  int64_t most_;
  const Read& read_;
};

// Calls use(loops, totals).
template <class Use>
[[gnu::noinline]] void fold_strip(const Problem& problem, const Lanes& lanes, const Stage& stage,
                                  const Tile& tile, bool may_stay_plain, const Use& use) {
  Stage::Buffer buffer;
  const auto read = [&](int64_t first, int count) {
    return read_lanes(problem, stage, {tile.first, tile.count, first, count}, buffer);
  };
  // In place too, since what is prefetched is the next so many lines.
  const int fits = max(stage.room() / max(tile.count, kPackLanes), kLeastLines);
  const int64_t most = tile.length <= fits ? tile.length : int64_t{1} << subtree_height(0, fits);
  const LineTree tree(problem, lanes, packs_for(tile.count), most, read);
  const int bytes = tree.line_bytes(lanes.own);
  const bool is_short = tile.length < kLeastLines;
  char* totals = MONOFOLD_STACK_STATES((is_short ? 1 + tile.length : 1) * bytes);
  if (is_short &&
      tree.try_few(tile.start, static_cast<int>(tile.length), totals, may_stay_plain, use))
    return;
  use(tree.fold(tile.start, tile.length, totals, may_stay_plain), totals);
}

}  // namespace

int LaneFolder::widest() const {
  // With few lines, all the states should stay in the first-level cache.
  const int most = problem_.length() < 2 * kLeastLines ? 512 : 2048;
  const int lanes =
      min(min(most, kLineBytes / problem_.op.state_bytes), stage_.room() / kLeastLines);
  return max(lanes & -kPackLanes, kPackLanes);
}

int64_t LaneFolder::longest_row() const {
  if (problem_.op.any_order) return 1 << 20;
  return int64_t{1} << subtree_height(0, kSpreadBytes / loops_.input.bytes);
}

void LaneFolder::fold_columns(const Tile& tile, char* states) const {
  fold_strip(problem_, lanes_, stage_, tile, false, [&](const LaneLoops& own, const char* totals) {
    unpack_states(own.fields, totals, tile.count, states);
  });
}

void LaneFolder::reduce_columns(const Tile& tile, const Stage& results) const {
  const auto finish = [&](const LaneLoops& loops, const char* totals) {
    Stage::Buffer buffer;
    const Tile line = {tile.first, tile.count, 0, 1};
    LaneLines lines = place_lanes(problem_, results, line, buffer);
    lines.number = problem_.length();
    loops.finish(problem_.arrays.parameters, totals, lines);
    for (int i = 0; i < problem_.op.outputs; ++i)
      results.write(problem_.op.inputs + i, line, buffer);
  };
  fold_strip(problem_, lanes_, stage_, tile, lanes_.plain.finish != nullptr, finish);
}

// An operator that takes any order has consecutive elements in its lanes, and so needs no shuffle.
void LaneFolder::fold_rows(const Tile& subtile, char* states) const {
  Stage::Buffer buffer;
  alignas(64) char spread[kSpreadBytes];
  const int bytes = problem_.op.state_bytes;
  const int length = static_cast<int>(subtile.length) / kPackLanes;
  const bool any_order = problem_.op.any_order;
  const LaneLines rows = read_lanes(problem_, stage_, subtile, buffer);
  LaneLines lines = {
      kPackLanes, length, {}, rows.number, any_order ? 1 : length, any_order ? kPackLanes : 1};
  const auto read = [&](int64_t first, int count) {
    return some_lines(lines, problem_.op.inputs, static_cast<int>(first), count);
  };
  const LineTree tree(problem_, lanes_, 1, length, read);
  char* totals = MONOFOLD_STACK_STATES(2 * kPackLanes * bytes);
  char* parts = totals + kPackLanes * bytes;
  for (int row = 0; row < subtile.count; ++row) {
    char* next = spread;
    for (int i = 0; i < problem_.op.inputs; ++i) {
      const int size = size_of(loops_.input.types[i]);
      char* elements = rows.arrays[i].first + row * rows.arrays[i].stride;
      int64_t ahead = rows.arrays[i].ahead;
      if (any_order) {
        if (stage_.is_in_place(i, subtile)) ahead = stage_.is_far() ? kSpreadBytes : 0;
      } else {
        spread_over_lanes(elements, size, length, next);
        if (ahead != 0)
          ahead += reinterpret_cast<int64_t>(elements) - reinterpret_cast<int64_t>(next);
        elements = std::exchange(next, next + subtile.length * size);
      }
      lines.arrays[i] = {elements, kPackLanes * size, ahead};
    }
    tree.fold(0, length, totals);
    unpack_states(lanes_.own.fields, totals, kPackLanes, parts);
    constexpr int kBounds[] = {0, kPackLanes};
    loops_.fold(problem_, parts, kBounds, 1, states + row * bytes);
  }
}

}  // namespace monofold::detail::cpu
