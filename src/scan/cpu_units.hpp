// The arithmetic of scans in the general vector path. A *unit* is a subtree of lines. It is scanned
// by itself, and then takes in each of its left siblings, the lowest first.
#pragma once

#include <algorithm>
#include <utility>

#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/range_flags.hpp"
#include "scan/cpu_lanes.hpp"

namespace monofold::detail::cpu {

inline constexpr int kLaneBits = 4;
static_assert(1 << kLaneBits == kPackLanes);

class UnitScanner {
 public:
  // In a row, each lane has the subtree after that of the lane before, and a line has one pack.
  // `before` has room for a line of states for each height.
  UnitScanner(const Problem& problem, const Loops& loops, const Lanes& lanes, int packs,
              bool is_row, char* before)
      : problem_(problem),
        op_(problem.arrays.parameters),
        loops_(loops),
        lanes_(lanes),
        own_(lanes.own),
        packs_(packs),
        is_row_(is_row),
        line_bytes_(packs * kPackLanes * problem.op.state_bytes),
        before_(before) {}

  // For a row, all lanes have the same.
  void load(const Before& before, int count, int64_t position) const {
    for_each_height(position, [&](int height) {
      pack_states(own_.fields, stored(before, height), is_row_ ? 0 : problem_.op.state_bytes, count,
                  subtree(height));
    });
  }

  void store(const Before& before, int count, int64_t position) const {
    for_each_height(position, [&](int height) {
      unpack_states(own_.fields, subtree(height), count, stored(before, height));
    });
  }

  // Writes one line: the result of all that is before the position.
  [[gnu::noinline]] void finish_before(int64_t position, LaneLines results) const {
    char* total = MONOFOLD_STACK_STATES(line_bytes_);
    if (position == 0) {
      fill_with_identity(total);
    } else {
      copy_line(subtree(subtree_height(position, position)), total);
      for_each_height(position & (position - 1),
                      [&](int height) { own_.take_in(op_, {subtree(height), total, packs_}); });
    }
    results.lines = 1;
    results.number = position;
    results.lane_step = 0;
    own_.finish(op_, total, results);
  }

  // Leaves the states of the elements, and calls finish(write), where write(results) finishes the
  // first lines of them. If it `closes`, the unit is a whole subtree that later ones take in.
  template <class Finish>
  [[gnu::noinline]] void scan(const LaneLines& elements, bool closes, const Finish& finish) const {
    if (elements.lines == 0) return finish([](const LaneLines& /*results*/) {});
    char* states = MONOFOLD_STACK_STATES(elements.lines * line_bytes_);
    char* total = MONOFOLD_STACK_STATES((2 + (is_row_ ? kLaneBits : 0)) * line_bytes_);
    const Unit unit = {elements, states, total, closes || is_row_};
    const int lanes = packs_ * kPackLanes;
    auto* exponents = reinterpret_cast<int64_t*>(MONOFOLD_STACK_STATES(
        lanes_.scaling.split != nullptr ? (1 + ScalingLoops::kFactors) * lanes * 8 : 1));
    const bool is_plain =
        lanes_.scaling.split != nullptr && stays_in_range([&] { scan_plain(unit, exponents); });
    if (!is_plain) scan_own(unit);
    finish([&](const LaneLines& results) {
      if (!is_plain) return own_.finish(op_, states, results);
      if (elements.number == 0 && !is_row_) return lanes_.plain.finish(op_, states, results);
      lanes_.scaling.finish(states, exponents, reinterpret_cast<double*>(exponents + lanes),
                            results);
    });
    if (!closes) return;
    int height = subtree_height(0, elements.lines) + (is_row_ ? kLaneBits : 0);
    for (; (elements.number >> height & 1) != 0; ++height) {
      own_.take_in(op_, {subtree(height), total, packs_});
    }
    copy_line(total, subtree(height));
  }

 private:
  struct Unit {
    const LaneLines& elements;
    char* states;
    // A line for its total, a spare one, and in a row one for the siblings of each bit of a lane.
    char* total;
    bool needs_total;
  };

  void scan_own(const Unit& unit) const {
    const int lines = unit.elements.lines;
    const char* last = scan_alone(unit);
    if (unit.needs_total) copy_line(last, unit.total);
    if (!problem_.op.any_order || (!is_row_ && unit.elements.number == 0)) {
      return for_each_sibling(unit, [&](const char* siblings, int lane_bit) {
        own_.take_in(op_, {siblings, unit.states, packs_, lines, 1, 0, lane_bit});
      });
    }
    char* all = MONOFOLD_STACK_STATES(line_bytes_);
    bool is_first = true;
    for_each_sibling(unit, [&](const char* siblings, int /*lane_bit*/) {
      std::exchange(is_first, false) ? copy_line(siblings, all)
                                     : own_.take_in(op_, {siblings, all, packs_});
    });
    own_.take_in(op_, {all, unit.states, packs_, lines});
  }

  void scan_plain(const Unit& unit, int64_t* exponents) const {
    const monofold_simd::FractionLoops& loops = vector_loops(loops_.input.types[0]).fractions;
    const LaneLines& elements = unit.elements;
    const auto& array = elements.arrays[0];
    const int bytes = packs_ * kPackLanes * lanes_.plain.fields.state_bytes();
    loops.scan({{array.first, array.stride},
                elements.lanes,
                elements.lines,
                0,
                false,
                {},
                false,
                array.ahead},
               unit.states);
    if (unit.needs_total)
      lanes_.widen(unit.states + (elements.lines - 1) * bytes, packs_, unit.total);
    const int masked = is_row_ ? kLaneBits : 0;
    const int count = masked + count_ones(elements.number);
    if (count == 0) return;
    std::fill_n(exponents, packs_ * kPackLanes, 0);
    char* fractions = MONOFOLD_STACK_STATES(count * bytes);
    int done = 0;
    for_each_sibling(unit, [&](const char* siblings, int lane_bit) {
      lanes_.scaling.split(siblings, packs_, lane_bit, fractions + done++ * bytes, exponents);
    });
    loops.take_in(fractions, count, masked, unit.states, elements.lines, packs_);
  }

  // The Sklansky network down the lines, or a chain if order cannot matter. Returns the last line.
  const char* scan_alone(const Unit& unit) const {
    const int bytes = line_bytes_;
    const int lines = unit.elements.lines;
    own_.lift(op_, unit.elements, unit.states);
    if (problem_.op.any_order) {
      own_.take_in(op_, {unit.states, unit.states + bytes, packs_, 1, lines - 1, bytes});
    }
    for (int width = 1, pairs = lines / 2; !problem_.op.any_order && width < lines;
         width *= 2, pairs /= 2) {
      char* right = unit.states + width * bytes;
      const int64_t step = 2 * width * bytes;
      if (pairs > 0) own_.take_in(op_, {right - bytes, right, packs_, width, pairs, step});
      if (const int rest = lines - 2 * width * pairs - width; rest > 0) {
        own_.take_in(op_, {right + pairs * step - bytes, right + pairs * step, packs_, rest});
      }
    }
    return unit.states + (lines - 1) * bytes;
  }

  // Calls visit(line, lane bit). In a row, each lane's total becomes that of the whole unit.
  template <class Visit>
  void for_each_sibling(const Unit& unit, const Visit& visit) const {
    for (int level = 0; is_row_ && level < kLaneBits; ++level) {
      const int bit = 1 << level;
      char* left = unit.total + (2 + level) * line_bytes_;
      copy_lanes(unit.total, left, [&](int lane) { return lane & ~bit; });
      copy_lanes(unit.total, unit.total, [&](int lane) { return lane | bit; });
      own_.take_in(op_, {left, unit.total, 1});
      if (!problem_.op.any_order) {
        visit(left, bit);
        continue;
      }
      // Its loops have no mask, but its identity changes nothing.
      char* masked = unit.total + line_bytes_;
      if (level == 0) fill_with_identity(masked);
      copy_lanes(masked, left, [&](int lane) { return (lane & bit) == 0 ? lane : -1; });
      visit(left, 0);
    }
    for_each_height(unit.elements.number, [&](int height) { visit(subtree(height), 0); });
  }

  // Within one pack, lane i gets lane source(i), unless that is negative.
  template <class Source>
  void copy_lanes(const char* from, char* to, const Source& source) const {
    for (int i = 0; i < own_.fields.count; ++i) {
      const int offset = kPackLanes * own_.fields.offsets[i];
      const auto copy = [&]<int Size>(Index<Size>) {
        if (own_.fields.size(i) != Size) return;
        for (int lane = 0; lane < kPackLanes; ++lane) {
          if (source(lane) < 0) continue;
          std::memmove(to + offset + lane * Size, from + offset + source(lane) * Size, Size);
        }
      };
      for_each_index<4>([&]<int I>(Index<I>) { copy(Index<1 << I>{}); });
    }
  }

  void fill_with_identity(char* line) const {
    alignas(16) char identity[kLargestState];
    make_identities(problem_, loops_, 1, identity);
    pack_states(own_.fields, identity, 0, packs_ * kPackLanes, line);
  }

  void copy_line(const char* from, char* to) const {
    std::memcpy(to, from, static_cast<std::size_t>(line_bytes_));
  }

  char* subtree(int height) const { return before_ + height * line_bytes_; }
  char* stored(const Before& before, int height) const {
    return before.states + height * before.stride * problem_.op.state_bytes;
  }

  const Problem& problem_;
  const Parameters& op_;
  const Loops& loops_;
  const Lanes& lanes_;
  const LaneLoops& own_;
  int packs_;
  bool is_row_;
  int line_bytes_;
  char* before_;
};

}  // namespace monofold::detail::cpu
