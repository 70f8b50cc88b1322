// The folded axes are split into a sequence's *rows* and their *columns*, so that a column is a
// dense line with one row in each lane. simd/phased_sums.hpp adds down those lines, up to subtrees
// called *leaves*. A row keeps the leaves that start in it, so it reads on into the next row.
#include "reduce/cpu_phased.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <numeric>
#include <utility>

#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/range_flags.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

using monofold_simd::kMaxLanes;
using monofold_simd::kPhasedLevels;

constexpr int kRun = 1 << kPhasedLevels;
constexpr int kMostInLeaf = 256;
constexpr int kMostLines = 2048;    // at once
constexpr int kWidestStrip = 2048;  // in bytes

struct Split {
  int column_axes = 0;
  int64_t columns = 1;
  int leaf = 0;
  // The rows' axes, the nearest in memory first.
  int rank = 0;
  int axes[kMaxAxes] = {};
  int64_t rows = 1;
};

class PhasedSum {
 public:
  PhasedSum(const Problem& problem, const Loops& loops, const Split& split)
      : problem_(problem),
        form_(loops.form),
        x_(problem.arrays.operands[0]),
        folded_(problem.arrays.layout.folded),
        split_(split),
        stage_(problem, lineup_of(problem, form_, false, false)),
        stored_size_(problem.element_size(0)),
        size_(size_of(form_.lanes)),
        height_(floor_log2(split.leaf)),
        leaves_(ceil_div(problem.length(), split.leaf)),
        strips_(ceil_div(split.rows, kWidestStrip / size_)),
        width_(static_cast<int>(round_up(ceil_div(split.rows, strips_), kMaxLanes))),
        totals_(new char[static_cast<std::size_t>(leaves_ * size_)]) {}

  // Leaves the plain total, and returns whether no operation overflowed or underflowed.
  bool add(int64_t sequence, char* total) const {
    constexpr int kPartsPerThread = 4;
    const int threads = threads_for(problem_.length());
    const int64_t wanted = threads == 1 ? 1 : ceil_div<int64_t>(kPartsPerThread * threads, strips_);
    // Each part reads a leaf more than it keeps.
    const int64_t part =
        round_up(max<int64_t>(ceil_div(split_.columns, wanted), 8 * split_.leaf), split_.leaf);
    std::atomic<bool> is_exact = true;
    const auto watch = [&](const auto& work) {
      if (!stays_in_range(work)) is_exact = false;
    };
    const int64_t tasks = strips_ * ceil_div(split_.columns, part);
    parallel_ranges(tasks, threads == 1 ? tasks : 1, [&](int64_t task, int64_t end) {
      for (; task < end; ++task) {
        const int64_t first = task % strips_ * width_;
        const int64_t begin = task / strips_ * part;
        if (first >= split_.rows) continue;
        watch([&] {
          add_part(sequence, first, static_cast<int>(min<int64_t>(width_, split_.rows - first)),
                   begin, min(begin + part, split_.columns));
        });
      }
    });
    parallel_for(1, [&](int64_t /*task*/) { watch([&] { add_totals(total); }); });
    return is_exact;
  }

 private:
  struct Row {
    int64_t position;
    bool is_followed;  // by a row whose lane is at the usual distance
  };

  // Of lanes [first, first + count).
  void list_rows(int64_t first, int count, Row* rows) const {
    int64_t steps[kMaxAxes];
    int64_t indices[kMaxAxes] = {};
    int64_t position = 0;
    int fastest = 0;
    for (int i = 0; i < split_.rank; ++i) {
      const int axis = split_.axes[i];
      steps[i] = 1;
      for (int faster = 0; faster < axis; ++faster) steps[i] *= folded_.extents[faster];
      indices[i] = first % folded_.extents[axis];
      first /= folded_.extents[axis];
      position += indices[i] * steps[i];
      if (axis == split_.column_axes) fastest = i;
    }
    for (int lane = 0; lane < count; ++lane) {
      rows[lane] = {position, indices[fastest] + 1 < folded_.extents[split_.column_axes]};
      for (int i = 0; i < split_.rank; ++i) {
        position += steps[i];
        if (++indices[i] < folded_.extents[split_.axes[i]]) break;
        position -= std::exchange(indices[i], 0) * steps[i];
      }
    }
  }

  // Columns beyond the last are the first ones of the next row. Returns the highest offset.
  int64_t list_lines(int64_t column, int count, int64_t* offsets) const {
    Extents columns = folded_;
    columns.rank = split_.column_axes;
    int64_t most = 0;
    for (int done = 0; done < count;) {
      const bool wraps = column + done >= split_.columns;
      const int64_t own = column + done - (wraps ? split_.columns : 0);
      const auto straight = static_cast<int>(
          min<int64_t>(count - done, columns.extents[0] - own % columns.extents[0]));
      const int64_t first =
          columns.offset(own, x_.folded_strides) + (wraps ? x_.folded_strides[columns.rank] : 0);
      for (int i = 0; i < straight; ++i) offsets[done++] = first + i * x_.folded_strides[0];
      most = max(most, offsets[done - 1]);
    }
    return most;
  }

  [[gnu::noinline]] void add_part(int64_t sequence, int64_t first_lane, int lanes, int64_t begin,
                                  int64_t end) const {
    const int leaf = split_.leaf;
    const int padded = round_up(lanes, kMaxLanes);
    const int stride = padded * size_;
    // With several axes of columns, the same offsets serve again after whole lines of the first.
    const int64_t period = split_.column_axes == 1 ? 1 : folded_.extents[0];
    const int most = clamp(kRun * (16 << 10) / stride & -leaf, leaf, kMostLines);
    const int64_t common = std::lcm(period, leaf);
    const bool repeats = split_.column_axes <= 2 && common <= most;
    const auto step = static_cast<int>(repeats ? most - most % common : most);

    Row rows[kWidestStrip / sizeof(float)];
    list_rows(first_lane, lanes, rows);
    char* phases = MONOFOLD_STACK_STATES((1 + height_ + step / kRun) * stride);
    char* carries = phases + stride;
    char* sums = carries + height_ * stride;
    std::fill(phases, sums, 0);
    for (int lane = 0; lane < lanes; ++lane)
      phases[lane * size_] = static_cast<char>(rows[lane].position);
    int64_t offsets[kMostLines + kRun];
    int64_t upper_offsets[kMostLines / kRun];
    for (int i = 0; i < step / kRun; ++i) upper_offsets[i] = int64_t{i} * stride;

    const char* first = x_.sequence(problem_.arrays.layout, sequence) + first_lane * stored_size_;
    const monofold_simd::PhasedLoops& lower = vector_loops(problem_.stored[0]).phased;
    const int64_t stop = begin + round_up(end - begin, leaf) + leaf;
    int64_t origin = -1;  // the first offset of a list that can serve again
    int64_t highest_offset = 0;
    for (int64_t column = begin; column < stop; column += step) {
      const auto lines = static_cast<int>(min<int64_t>(step, stop - column));
      const bool is_regular = repeats && column + lines + kRun < split_.columns;
      int64_t shift = 0;
      if (is_regular && origin >= 0) {
        list_lines(column, 1, &shift);
        shift -= origin;
      } else {
        highest_offset = list_lines(column, lines + kRun, offsets);
        origin = is_regular ? offsets[0] : -1;
      }
      char copies[2 * kWidestStrip];
      if (shift + highest_offset + padded * stored_size_ > x_.end - first) {
        list_lines(column, lines + kRun, offsets);
        copy_last_lines(first, lanes, lines, offsets, copies);
        shift = 0;
        origin = -1;
      }
      monofold_simd::Phased work = {reinterpret_cast<int64_t>(first) + shift,
                                    offsets,
                                    lines,
                                    lanes,
                                    0,
                                    phases,
                                    carries,
                                    sums,
                                    stride,
                                    stage_.is_far()};
      (form_.fold == VectorFold::dot       ? lower.add_squares
       : form_.fold == VectorFold::nan_sum ? lower.add_numbers
                                           : lower.add)(work);
      work = {reinterpret_cast<int64_t>(sums),
              upper_offsets,
              lines / kRun,
              lanes,
              kPhasedLevels,
              phases,
              carries,
              sums,
              stride,
              false};
      for (; work.level < height_; ++work.level, work.lines /= 2)
        vector_loops(form_.lanes).phased.add_pairs(work);
      const Range own = {begin, end};
      size_ == 4 ? keep<4>(rows, lanes, own, column, sums, stride, work.lines)
                 : keep<8>(rows, lanes, own, column, sums, stride, work.lines);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t start = (rows[lane].position + split_.columns - 1) & -leaf;
      const int64_t column = start - rows[lane].position;
      if (!rows[lane].is_followed && column >= begin && column < end) add_leaf(sequence, start);
    }
  }

  // A line's last vector reaches past its lanes. Where that is past the array, it is read from a
  // copy of the array's end.
  void copy_last_lines(const char* first, int lanes, int lines, int64_t* offsets,
                       char* copy) const {
    const int bytes = round_up(lanes, kMaxLanes) * stored_size_;
    const int64_t readable = x_.end - first;
    const int64_t from = max<int64_t>(readable - bytes, 0);
    bool is_copied = false;
    for (int i = 0; i < lines; ++i) {
      if (offsets[i] + bytes <= readable) continue;
      if (!std::exchange(is_copied, true)) {
        std::fill_n(copy, 2 * bytes, 0);
        std::memcpy(copy, first + from, static_cast<std::size_t>(readable - from));
      }
      offsets[i] = reinterpret_cast<int64_t>(copy) - reinterpret_cast<int64_t>(first) +
                   min<int64_t>(offsets[i] - from, bytes);
    }
  }

  // A lane's first sum is of the leaf that holds its element at the column.
  template <int Size>
  void keep(const Row* rows, int lanes, const Range& own, int64_t column, const char* sums,
            int stride, int count) const {
    char* totals = totals_.get();
    const int height = height_;
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t position = rows[lane].position;
      const int64_t first = (position + column) >> height;
      const int64_t end = min(first + count, ((position + own.end - 1) >> height) + 1);
      for (int64_t leaf = max(first, ((position + own.begin - 1) >> height) + 1); leaf < end;
           ++leaf) {
        std::memcpy(totals + leaf * Size, sums + (leaf - first) * stride + lane * Size, Size);
      }
    }
  }

  // One that goes on in a row that lies elsewhere.
  [[gnu::noinline]] void add_leaf(int64_t sequence, int64_t start) const {
    Stage::Buffer buffer;
    const Tile tile = {sequence, 1, start, min<int64_t>(split_.leaf, problem_.length() - start)};
    vector_loops(form_).fold_rows(read_panel(problem_, form_, stage_, tile, buffer),
                                  totals_.get() + (start >> height_) * size_);
  }

  // In place, a group at a time.
  void add_totals(char* total) const {
    constexpr int kGroup = 1 << 16;
    const auto fold = vector_loops(VectorForm{VectorFold::sum, form_.lanes}).fold_rows;
    for (int64_t count = leaves_; count > 1; count = ceil_div(count, kGroup)) {
      for (int64_t done = 0; done < count; done += kGroup) {
        Panel group = {{totals_.get() + done * size_, 0},
                       1,
                       static_cast<int>(min<int64_t>(kGroup, count - done)),
                       0,
                       false};
        group.prefetches = false;
        fold(group, totals_.get() + done / kGroup * size_);
      }
    }
    std::memcpy(total, totals_.get(), static_cast<std::size_t>(size_));
  }

  const Problem& problem_;
  VectorForm form_;
  const Operand& x_;
  const Extents& folded_;
  Split split_;
  Stage stage_;
  int stored_size_;
  int size_;
  int height_;
  int64_t leaves_;
  int64_t strips_;
  int width_;
  std::unique_ptr<char[]> totals_;
};

// As many axes of rows as are dense together and leave enough columns. It has no leaf if none are.
Split split_axes(const Problem& problem, int size) {
  const Extents& folded = problem.arrays.layout.folded;
  const int64_t* strides = problem.arrays.operands[0].folded_strides;
  // The totals may take 1/64 of the input, or half a MiB.
  const int64_t room = max<int64_t>(folded.count * problem.element_size(0) / 64, 1 << 19);
  const int64_t least = ceil_pow2(max<int64_t>(ceil_div(folded.count * size, room), kRun));
  for (Split split; split.column_axes + 1 < folded.rank && strides[split.column_axes] > 0;) {
    split.columns *= folded.extents[split.column_axes++];
    if (split.columns < 3 * least) continue;
    split.rank = 0;
    split.rows = 1;
    for (int axis = split.column_axes; axis < folded.rank; ++axis) {
      if (strides[axis] != split.rows * problem.element_size(0)) continue;
      split.axes[split.rank++] = axis;
      split.rows *= folded.extents[axis];
      axis = split.column_axes - 1;
    }
    if (split.column_axes + split.rank < folded.rank) continue;
    split.leaf =
        static_cast<int>(clamp<int64_t>(floor_pow2(split.columns / 8), least, kMostInLeaf));
    // The offsets of its lines should repeat soon.
    while (split.column_axes == 2 && split.leaf > max<int64_t>(least, 2 * kRun) &&
           std::lcm(folded.extents[0], split.leaf) > kMostLines) {
      split.leaf /= 2;
    }
    return split;
  }
  return {};
}

}  // namespace

bool try_sum_in_phases(const Problem& problem, const Loops& loops) {
  const VectorForm& form = loops.form;
  const DType stored = problem.stored[0];
  const bool adds = form.fold == VectorFold::sum || form.fold == VectorFold::nan_sum ||
                    form.fold == VectorFold::dot;
  const DType computed = is_float(stored) && size_of(stored) == 2 ? DType::float32 : stored;
  if (!adds || problem.cast[0] != stored || computed != form.lanes ||
      vector_loops(stored).phased.add == nullptr) {
    return false;
  }
  const Split split = split_axes(problem, size_of(form.lanes));
  // A matrix of two rows fills too few lanes, and is quick to take apart.
  if (split.leaf == 0 || (split.rows == 2 && split.column_axes == 1)) return false;
  const PhasedSum sum(problem, loops, split);
  for (int64_t sequence = 0; sequence < problem.sequences(); ++sequence) {
    alignas(16) char total[sizeof(double)];
    alignas(16) char state[kLargestState];
    const bool is_exact = sum.add(sequence, total);
    bool is_right = true;
    parallel_for(1, [&](int64_t /*task*/) {
      if (loops.widen != nullptr) is_right = loops.widen(total, 1, state) || is_exact;
      if (is_right)
        store_totals(problem, loops, sequence, 1, loops.widen != nullptr ? state : total);
    });
    if (!is_right) return false;
  }
  return true;
}

}  // namespace monofold::detail::cpu
