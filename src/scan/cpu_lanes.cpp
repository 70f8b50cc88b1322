// Cuts tiles into units, and carries those to the lanes and back.
#include "scan/cpu_lanes.hpp"

#include <algorithm>

#include "runtime/cpu/box.hpp"
#include "scan/cpu_units.hpp"

namespace monofold::detail::cpu {
namespace {

// A unit's states are swept once for each sibling, so they should stay in the first-level cache.
constexpr int kUnitBytes = 16 << 10;

// A product's are swept only twice, and its siblings cost more.
int unit_bytes(const Lanes& lanes) { return (lanes.scaling.split != nullptr ? 4 : 1) * kUnitBytes; }

// The size of the states that most sweeps are over.
int swept_bytes(const Lanes& lanes) {
  return (lanes.scaling.split != nullptr ? lanes.plain : lanes.own).fields.state_bytes();
}

int heights_up_to(const Problem& problem, const Tile& tile) {
  return subtree_height(0, problem.arrays.layout.first_index + tile.start + tile.length) + 1;
}

// The most lines of so many lanes in a unit.
int unit_lines(const Lanes& lanes, int count, int bytes) {
  const int fits = max(unit_bytes(lanes) / (count * bytes), 4);
  const int longest = lanes.scaling.split != nullptr ? 2 << lanes.plain_height : 256;
  return 1 << subtree_height(0, min(fits, longest));
}

[[gnu::noinline]] void scan_strip(const Problem& problem, const Loops& loops, const Lanes& lanes,
                                  const Stage& stage, const Tile& strip, int64_t longest,
                                  const Before& before, bool goes_on) {
  Stage::Buffer buffer;
  const int packs = packs_for(strip.count);
  const int64_t origin = problem.arrays.layout.first_index;
  const UnitScanner scanner(problem, loops, lanes, packs, false,
                            MONOFOLD_STACK_STATES(heights_up_to(problem, strip) * packs *
                                                  kPackLanes * problem.op.state_bytes));
  const int most = unit_lines(lanes, packs * kPackLanes, swept_bytes(lanes));
  const int shift = problem.exclusive ? 1 : 0;
  const int outputs = problem.op.outputs;
  // In place too, since what is prefetched is the next so many lines.
  if (!stage.transposes()) longest = min<int64_t>(longest, most);
  scanner.load(before, strip.count, origin + strip.start);
  for (Tile rest = strip; rest.length > 0; rest = rest.after(longest)) {
    const Tile subtile = {rest.first, rest.count, rest.start, min(rest.length, longest)};
    const LaneLines elements = read_lanes(problem, stage, subtile, buffer);
    LaneLines results = place_lanes(problem, stage, subtile, buffer);
    results.number = elements.number + 1 - shift;
    const bool is_end = subtile.length == rest.length && !goes_on;
    for (int done = 0, length = 0; done < results.lines; done += length) {
      const int64_t position = elements.number + done;
      const int left = results.lines - done;
      // The last unit may be just the start of a subtree.
      length = min(1 << subtree_height(position, is_end ? most : min(most, left)), left);
      scanner.scan(
          some_lines(elements, problem.op.inputs, done, min(length, elements.lines - done)),
          !is_end || length < left, [&](const auto& write) {
            if (shift != 0) scanner.finish_before(position, some_lines(results, outputs, done, 1));
            if (length > shift) write(some_lines(results, outputs, done + shift, length - shift));
          });
    }
    for (int i = 0; i < outputs; ++i) stage.write(problem.op.inputs + i, subtile, buffer);
  }
  if (goes_on) scanner.store(before, strip.count, origin + strip.start + strip.length);
}

// Carries a unit of one row to the lanes and back.
class RowUnit {
 public:
  // It has `count` elements from `done` on, and so many lines.
  RowUnit(const Problem& problem, const Loops& loops, int row, int done, int count, int lines)
      : problem_(problem), loops_(loops), row_(row), done_(done), count_(count), lines_(lines) {}

  // The lanes after the last readable element have copies of that.
  LaneLines read(const LaneLines& rows, int readable, char* spread, char* spare) const {
    LaneLines lanes = {kPackLanes, readable == 0 ? 0 : lines_, {}, rows.number + done_, lines_, 1};
    for (int i = 0; readable > 0 && i < problem_.op.inputs; ++i) {
      const int size = size_of(loops_.input.types[i]);
      const char* elements = first_in(rows, i, size);
      const int64_t later = reinterpret_cast<int64_t>(elements) + length() * size;
      if (readable < length()) {
        std::copy_n(elements, readable * size, spare);
        Box copies(spare + (readable - 1) * size, spare + readable * size);
        copies.add(length() - readable, 0, size);
        move_box(copies, size, false, 0);
        elements = spare;
      }
      spread_over_lanes(elements, size, lines_, spread);
      lanes.arrays[i] = {spread, kPackLanes * size,
                         rows.arrays[i].ahead != 0 ? later - reinterpret_cast<int64_t>(spread) : 0};
      spread += length() * size;
    }
    return lanes;
  }

  // For so many lines of results.
  LaneLines place(const LaneLines& rows, int lines, char* spread) const {
    LaneLines lanes = {kPackLanes, lines, {}, rows.number + done_ + 1, lines_, 1};
    for (int i = 0; i < problem_.op.outputs; ++i) {
      const int size = size_of(loops_.output.types[i]);
      const int64_t later = reinterpret_cast<int64_t>(first_in(rows, i, size)) + length() * size;
      lanes.arrays[i] = {spread, kPackLanes * size,
                         rows.arrays[i].ahead != 0 ? later - reinterpret_cast<int64_t>(spread) : 0};
      spread += lines * kPackLanes * size;
    }
    return lanes;
  }

  // An exclusive scan's results start with the first lane of `first`.
  void write(const LaneLines& rows, const LaneLines& lanes, const LaneLines* first,
             char* spare) const {
    for (int i = 0; i < problem_.op.outputs; ++i) {
      const int size = size_of(loops_.output.types[i]);
      char* results = first_in(rows, i, size);
      const bool is_direct = first == nullptr && count_ == length();
      collect_from_lanes(lanes.arrays[i].first, size, lines_, is_direct ? results : spare);
      if (is_direct) continue;
      const int shift = first != nullptr ? size : 0;
      if (first != nullptr)
        std::memcpy(results, first->arrays[i].first, static_cast<std::size_t>(size));
      std::memcpy(results + shift, spare, static_cast<std::size_t>(count_ * size - shift));
    }
  }

 private:
  int length() const { return lines_ * kPackLanes; }
  char* first_in(const LaneLines& rows, int array, int size) const {
    return rows.arrays[array].first + row_ * rows.arrays[array].stride + int64_t{done_} * size;
  }

  const Problem& problem_;
  const Loops& loops_;
  int row_;
  int done_;
  int count_;
  int lines_;
};

}  // namespace

void scan_columns_in_lanes(const Problem& problem, const Loops& loops, const Lanes& lanes,
                           const Stage& stage, const Tile& tile, const Before& before,
                           bool goes_on) {
  // A unit has at least so many lines, over which a sibling's cost is spread.
  const auto lines = static_cast<int>(clamp<int64_t>(tile.length, 4,
                                                     problem.op.any_order             ? 8
                                                     : lanes.scaling.split != nullptr ? 64
                                                                                      : 16));
  const int widest = max(unit_bytes(lanes) / lines / swept_bytes(lanes) & -kPackLanes, kPackLanes);
  for (Tile rest = tile; rest.count > 0;) {
    const Tile first = stage.first_subtile(rest, widest);
    scan_strip(problem, loops, lanes, stage, {rest.first, first.count, tile.start, tile.length},
               first.length,
               {before.states + (rest.first - tile.first) * problem.op.state_bytes, before.stride},
               goes_on);
    rest = rest.without(first.count);
  }
}

void scan_rows_in_lanes(const Problem& problem, const Loops& loops, const Lanes& lanes,
                        const Stage& stage, const Tile& subtile, const Before& before,
                        bool goes_on) {
  Stage::Buffer buffer;
  const int bytes = max(loops.input.bytes, loops.output.bytes);
  const int most = kPackLanes * unit_lines(lanes, kPackLanes, max(bytes, swept_bytes(lanes)));
  char* spread = MONOFOLD_STACK_STATES((2 * most + kPackLanes) * bytes);
  char* spare = spread + most * bytes;
  const UnitScanner scanner(problem, loops, lanes, 1, true,
                            MONOFOLD_STACK_STATES((heights_up_to(problem, subtile) + 1) *
                                                  kPackLanes * problem.op.state_bytes));
  LaneLines elements = read_lanes(problem, stage, subtile, buffer);
  LaneLines results = place_lanes(problem, stage, subtile, buffer);
  results.number = elements.number;
  // Here it only says whether a row's next unit is worth prefetching.
  for (int i = 0; i < problem.operand_count(); ++i) {
    auto& array =
        i < problem.op.inputs ? elements.arrays[i] : results.arrays[i - problem.op.inputs];
    array.ahead = stage.is_far() && stage.is_in_place(i, subtile) ? 1 : 0;
  }
  for (int row = 0; row < subtile.count; ++row) {
    const Before own = {before.states + row % before.stride * problem.op.state_bytes,
                        before.stride};
    scanner.load(own, 1, elements.number);
    for (int done = 0, count = 0; done < results.lines; done += count) {
      const int64_t position = elements.number + done;
      const int left = results.lines - done;
      // The last unit may be just the start of a subtree.
      const int length =
          1 << subtree_height(position, min(most, goes_on ? left : max(2 * left - 1, kPackLanes)));
      count = min(length, left);
      const RowUnit unit(problem, loops, row, done, count, length / kPackLanes);
      scanner.scan(unit.read(elements, min(count, elements.lines - done), spread, spare),
                   goes_on || count < left, [&](const auto& write) {
                     const LaneLines finished = unit.place(results, length / kPackLanes, spread);
                     write(finished);
                     if (!problem.exclusive) return unit.write(results, finished, nullptr, spare);
                     const LaneLines first = unit.place(results, 1, spare + most * bytes);
                     scanner.finish_before(position, first);
                     unit.write(results, finished, &first, spare);
                   });
    }
    if (goes_on) scanner.store(own, 1, elements.number + subtile.length);
  }
  for (int i = 0; i < problem.op.outputs; ++i) stage.write(problem.op.inputs + i, subtile, buffer);
}

}  // namespace monofold::detail::cpu
