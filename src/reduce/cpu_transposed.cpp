// The folded axes are split into a sequence's *rows* and their *columns*, so that neighbouring rows
// share cache lines. A task takes some such rows, and transposes them a range of columns at a time.
//
// Each row meets the tree at another phase. So the buffer has every element at its position in the
// sequence, modulo the length of a *leaf*, and is folded as one run of leaves. The totals of those
// that lie within a row are kept, and in the end folded in order.
#include "reduce/cpu_transposed.hpp"

#include <algorithm>
#include <memory>

#include "reduce/cpu_phased.hpp"
#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/box.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// Shorter rows are transposed whole, as any tile is.
constexpr int kShortestRow = 256;
// A task's rows take so many bytes of each column, and its buffer about so many in all.
constexpr int kColumnBytes = 128;
constexpr int kTransposedBytes = 64 << 10;
constexpr int kLeastLeaf = 64;

class TransposedFold {
 public:
  // The columns are the first so many folded axes.
  TransposedFold(const Problem& problem, const Loops& loops, int column_axes, int leaf)
      : problem_(problem),
        loops_(loops),
        x_(problem.arrays.operands[0]),
        size_(problem.element_size(0)),
        state_bytes_(problem.op.state_bytes),
        leaf_(leaf),
        leaves_(ceil_div(problem.length(), leaf)),
        columns_(problem.arrays.layout.folded),
        totals_(new char[static_cast<std::size_t>(leaves_ * state_bytes_)]) {
    int64_t step = 1;
    for (int i = 0; i < columns_.rank; step *= columns_.extents[i++]) {
      if (i == column_axes) columns_.count = step;
      if (i < column_axes) continue;
      axes_[rank_++] = {columns_.extents[i], x_.folded_strides[i], step, i == column_axes};
    }
    columns_.rank = column_axes;
    std::ranges::sort(axes_, axes_ + rank_, {}, [](const Axis& axis) {
      return static_cast<uint64_t>(std::abs(axis.stride) - 1);
    });
    shape_tasks();
  }

  void run() const {
    const TileFolder folder(problem_, loops_);
    for (int64_t sequence = 0; sequence < problem_.sequences(); ++sequence) {
      // The tasks of a part are neighbours, and a thread takes several in a row.
      parallel_ranges(groups_ * parts_, 1, [&](int64_t first, int64_t end) {
        fold_leaves(folder, sequence, first, end);
      });
      const int64_t groups = fold_groups();
      parallel_for(1, [&](int64_t /*task*/) {
        fold_totals(0, groups);
        folder.store(sequence, 1, total(0));
      });
    }
  }

 private:
  // Of the rows, the nearest in memory first.
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t step;     // in positions
    bool is_fastest;  // so that a row goes on in the next along it
    int taken = 1;    // by a task
    int pitch = 0;    // in the buffer, in elements
  };

  // Some rows, of which the first starts at this position.
  struct Group {
    char* first;
    int64_t position;
    int counts[kMaxAxes];
    // How many along the fastest axis have a next one.
    int followed;
  };

  void shape_tasks() {
    int rows = 1;
    for (Axis& axis : std::span(axes_, axes_ + rank_)) {
      const int wanted = max(kColumnBytes / size_ / rows, 1);
      axis.taken = static_cast<int>(axis.extent < 2 * wanted ? axis.extent : wanted);
      rows *= axis.taken;
      groups_ *= ceil_div(axis.extent, axis.taken);
    }
    const int most = max(kTransposedBytes / size_ / rows - 2 * leaf_, 4 * leaf_);
    width_ =
        static_cast<int>(round_up(ceil_div(columns_.count, ceil_div(columns_.count, most)), leaf_));
    elements_ = width_ + leaf_;
    for (Axis& axis : std::span(axes_, axes_ + rank_)) {
      axis.pitch = elements_ + static_cast<int>((axis.step - elements_) & (leaf_ - 1));
      // Rows a multiple of a page apart would share a few sets of the cache.
      if (axis.pitch * size_ % 1024 == 0) axis.pitch += leaf_;
      elements_ += (axis.taken - 1) * axis.pitch;
    }
    elements_ = round_up(elements_, leaf_) + leaf_;
    part_ = width_ * ceil_div(least_task_length(), int64_t{rows} * width_);
    parts_ = ceil_div(columns_.count, part_);
  }

  Group group(int64_t sequence, int64_t index) const {
    Group rows = {x_.sequence(problem_.arrays.layout, sequence), 0, {}, 0};
    for (int i = 0; i < rank_; ++i) {
      const Axis& axis = axes_[i];
      const int64_t groups = ceil_div(axis.extent, axis.taken);
      const int64_t first = min(index % groups * axis.taken, axis.extent - 1);
      index /= groups;
      rows.first += first * axis.stride;
      rows.position += first * axis.step;
      rows.counts[i] = static_cast<int>(min<int64_t>(axis.taken, axis.extent - first));
      if (axis.is_fastest) rows.followed = rows.counts[i] - (first + rows.counts[i] == axis.extent);
    }
    return rows;
  }

  [[gnu::noinline]] void fold_leaves(const TileFolder& whole, int64_t sequence, int64_t first_task,
                                     int64_t end_task) const {
    char* buffer = MONOFOLD_STACK_STATES(elements_ * size_);
    char* states = MONOFOLD_STACK_STATES(elements_ / leaf_ * state_bytes_);
    // The gaps between the rows are folded too, and so need elements that the operator accepts.
    Box gaps(x_.data, buffer);
    gaps.add(elements_, 0, size_);
    move_box(gaps, size_, false, 0);
    Problem dense = problem_;
    dense.arrays.layout = {{elements_ / leaf_, 1, {elements_ / leaf_}}, {leaf_, 1, {leaf_}}, 0};
    dense.arrays.operands[0] = {
        buffer, buffer, buffer + elements_ * size_, {leaf_ * size_}, {size_}};
    const TileFolder folder(dense, loops_);

    for (int64_t task = first_task; task < end_task; ++task) {
      const Group rows = group(sequence, task % groups_);
      const int64_t begin = task / groups_ * part_;
      const int64_t end = min(begin + part_, columns_.count);
      for (int64_t column = begin; column < end; column += width_) {
        const int64_t stop = min(column + width_, end);
        const auto phase = static_cast<int>(rows.position & (leaf_ - 1));
        const int64_t ahead = stop < end
                                  ? offset(stop) - offset(column)
                                  : group(sequence, (task + 1) % groups_).first - rows.first +
                                        offset((task + 1) / groups_ * part_) - offset(column);
        transpose(rows, column, stop + leaf_ - 1, buffer + phase * size_, ahead);
        int used = phase + width_ + leaf_ - 1;
        for (int i = 0; i < rank_; ++i) used += (rows.counts[i] - 1) * axes_[i].pitch;
        folder.fold({0, used / leaf_, 0, leaf_}, states);
        for_each_row(
            rows, rank_ - 1, rows.position, phase, true,
            [&](int64_t position, int place, bool is_followed) {
              const int64_t leaf = (position + column + leaf_ - 1) >> height();
              const int64_t end_leaf = (position + stop + leaf_ - 1) >> height();
              const bool is_cut = !is_followed && end_leaf * leaf_ > position + columns_.count;
              const int64_t count = end_leaf - leaf - (is_cut ? 1 : 0);
              if (count < 0) return;
              std::memcpy(total(leaf), states + ((place + leaf_ - 1) >> height()) * state_bytes_,
                          static_cast<std::size_t>(count * state_bytes_));
              if (!is_cut) return;
              const int64_t start = (end_leaf - 1) * leaf_;
              whole.fold({sequence, 1, start, min<int64_t>(leaf_, problem_.length() - start)},
                         total(end_leaf - 1));
            });
      }
    }
  }

  // Columns beyond the last are the first ones of the next row.
  void transpose(const Group& rows, int64_t begin, int64_t end, char* buffer, int64_t ahead) const {
    const auto copy = [&](bool wraps, int64_t first, int64_t count, char* to) {
      Box box(rows.first, to);
      for (int i = 0; i < rank_; ++i) {
        const bool shifts = wraps && axes_[i].is_fastest;
        if (shifts) box.array += axes_[i].stride;
        box.add(shifts ? rows.followed : rows.counts[i], axes_[i].stride, axes_[i].pitch * size_);
      }
      box.for_each_part(columns_, x_.folded_strides, first, count, size_,
                        [&] { move_box(box, size_, false, wraps ? 0 : ahead); });
    };
    const int64_t own = min(end, columns_.count) - begin;
    copy(false, begin, own, buffer);
    if (rows.followed > 0) copy(true, 0, end - begin - own, buffer + own * size_);
  }

  // Calls visit(position, place in the buffer, whether it has a next row).
  template <class Visit>
  void for_each_row(const Group& rows, int axis, int64_t position, int place, bool is_followed,
                    const Visit& visit) const {
    const Axis& own = axes_[axis];
    for (int i = 0; i < rows.counts[axis]; ++i, position += own.step, place += own.pitch) {
      const bool has_next = own.is_fastest ? i < rows.followed : is_followed;
      axis == 0 ? visit(position, place, has_next)
                : for_each_row(rows, axis - 1, position, place, has_next, visit);
    }
  }

  // Into the first of them.
  void fold_totals(int64_t first, int64_t end) const {
    const int bounds[] = {0, static_cast<int>(end - first)};
    loops_.fold(problem_, total(first), bounds, 1, total(first));
  }

  // Leaves a total for each group of totals, and returns how many.
  int64_t fold_groups() const {
    constexpr int kGroup = 1 << 12;
    const int64_t groups = ceil_div(leaves_, kGroup);
    parallel_for(groups,
                 [&](int64_t i) { fold_totals(i * kGroup, min((i + 1) * kGroup, leaves_)); });
    for (int64_t i = 1; i < groups; ++i) {
      std::memcpy(total(i), total(i * kGroup), static_cast<std::size_t>(state_bytes_));
    }
    return groups;
  }

  int height() const { return __builtin_ctz(static_cast<unsigned>(leaf_)); }
  int64_t offset(int64_t column) const { return columns_.offset(column, x_.folded_strides); }
  char* total(int64_t leaf) const { return totals_.get() + leaf * state_bytes_; }

  const Problem& problem_;
  const Loops& loops_;
  const Operand& x_;
  int size_;
  int state_bytes_;
  int leaf_;
  int64_t leaves_;
  Extents columns_;
  Axis axes_[kMaxAxes];
  int rank_ = 0;
  int64_t groups_ = 1;
  int width_ = 0;     // the columns whose leaves are folded at once
  int elements_ = 0;  // in the buffer
  int64_t part_ = 0;  // a task's columns
  int64_t parts_ = 0;
  std::unique_ptr<char[]> totals_;
};

}  // namespace

bool try_reduce_transposed(const Problem& problem, const Loops& loops) {
  constexpr int kShortest = 1 << 14;
  constexpr int kLongestLeaf = 512;
  const Extents& folded = problem.arrays.layout.folded;
  if (folded.rank == 1 || folded.count < kShortest || problem.op.inputs > 1 || loops.takes_index) {
    return false;
  }
  const NearestAxis nearest(problem.arrays.layout, problem.arrays.operands[0]);
  if (nearest.is_kept || nearest.index == 0) return false;
  if (try_sum_in_phases(problem, loops)) return true;
  // The totals may take 1/64 of the input, or half a MiB.
  const int64_t room = max<int64_t>(folded.count * problem.element_size(0) / 64, 1 << 19);
  const int64_t leaf =
      ceil_pow2(max<int64_t>(ceil_div(folded.count * problem.op.state_bytes, room), kLeastLeaf));
  int64_t columns = 1;
  for (int axes = 1; axes <= nearest.index && leaf <= kLongestLeaf; ++axes) {
    columns *= folded.extents[axes - 1];
    if (columns <= max<int64_t>(kShortestRow, 2 * leaf)) continue;
    TransposedFold(problem, loops, axes, static_cast<int>(leaf)).run();
    return true;
  }
  return false;
}

}  // namespace monofold::detail::cpu
