// The k best elements lie in the k runs whose maxima are best. So one vectorised pass selects among
// the maxima, and only the winning runs are read again, element by element. Dense rows go first to
// simd/top_k.hpp, which is quicker but may give up.
#include <monofold/core/integers.hpp>
#include <monofold/detail/cpu/runtime.hpp>

#include <cstring>
#include <vector>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "top_k/cpu_keys.hpp"
#include "top_k/cpu_selection.hpp"
#include "top_k/problem.hpp"

namespace monofold::detail::cpu {
namespace {

class TopK {
 public:
  explicit TopK(const TopKProblem& problem)
      : problem_(problem),
        layout_(problem.arrays.layout),
        x_(problem.arrays.operands[0]),
        keys_(problem.stored[0], problem.mode),
        select_dense_(vector_loops(problem.stored[0]).select),
        k_(problem.k),
        width_(problem.lies_in_columns() ? min(kMaxTopK / k_, TopKKeys::kMaxRuns) : 1),
        line_groups_(ceil_div(layout_.kept.extents[0], width_)),
        groups_(problem.sequences() / layout_.kept.extents[0] * line_groups_) {}

  void run() const {
    const int64_t group_length = problem_.length() * min<int64_t>(width_, layout_.kept.extents[0]);
    const int64_t parts = min(min(ceil_div(int64_t{kTasksPerThread} * get_num_threads(), groups_),
                                  group_length / least_task_length()),
                              problem_.length() / (int64_t{kMinPartPerResult} * k_));
    if (parts > 1) return run_in_parts(parts);

    const int64_t task_groups = ceil_div(least_task_length(), group_length);
    parallel_ranges(groups_, task_groups, [&](int64_t first, int64_t end) {
      for (int64_t group = first; group < end; ++group) {
        select(group, 0, problem_.length(),
               [&](int64_t sequence, std::span<const Candidate> best) { write(sequence, best); });
      }
    });
  }

 private:
  static constexpr int kTasksPerThread = 2;
  // Keeps the parts' lists small beside the input.
  static constexpr int kMinPartPerResult = 512;
  static constexpr int kRoom = Selection::room_for(kMaxTopK);

  void run_in_parts(int64_t parts) const {
    const int64_t listed = parts * k_;
    std::vector<Candidate> lists(static_cast<std::size_t>(problem_.sequences() * listed));
    parallel_for(groups_ * parts, [&](int64_t task) {
      const int64_t part = task % parts;
      const int64_t length = problem_.length() / parts;
      select(task / parts, part * length,
             part + 1 < parts ? (part + 1) * length : problem_.length(),
             [&](int64_t sequence, std::span<const Candidate> best) {
               const char* data = x_.sequence(layout_, sequence);
               for (auto place = lists.begin() + sequence * listed + part * k_;
                    Candidate candidate : best) {
                 keys_.read({data + candidate.position * x_.folded_strides[0], 1, 0, 1, 0},
                            &candidate.key);
                 *place++ = candidate;
               }
             });
    });
    parallel_for(problem_.sequences(), [&](int64_t sequence) {
      Candidate room[kRoom];
      Selection selection(room, k_);
      for (const Candidate& candidate :
           std::span(lists.begin() + sequence * listed, static_cast<std::size_t>(listed))) {
        selection.offer(candidate.key, candidate.position);
      }
      write(sequence, selection.finish());
    });
  }

  // About the square root of length / k, which makes the two passes' offers equally many. Runs too
  // short to fill a vector save nothing.
  int run_length(int64_t length) const {
    constexpr int kShortest = 8;
    constexpr int kLongest = 256;
    const auto run =
        static_cast<int>(min<int64_t>(int64_t{1} << (floor_log2(length / k_) + 1) / 2, kLongest));
    return run < kShortest ? 1 : run;
  }

  // Calls deliver(sequence, best) for the elements [start, end) of each sequence in a group. Only
  // the positions of the best are certain to be set.
  template <class Deliver>
  void select(int64_t group, int64_t start, int64_t end, const Deliver& deliver) const {
    const int64_t in_line = width_ == 1 ? 0 : group % line_groups_ * width_;
    const int64_t first =
        width_ == 1 ? group : group / line_groups_ * layout_.kept.extents[0] + in_line;
    const auto width = static_cast<int>(min<int64_t>(width_, layout_.kept.extents[0] - in_line));
    const char* data = x_.sequence(layout_, first);
    Candidate room[kRoom];
    if (width == 1 && select_dense(data, start, end, room)) {
      return deliver(first, {room, room + k_});
    }

    const int run = run_length(end - start);
    const int64_t runs_end = end - ((end - start) & (run - 1));
    Selection selections[TopKKeys::kMaxRuns];
    for (int i = 0; i < width; ++i) selections[i] = {room + i * Selection::room_for(k_), k_};
    if (width == 1) {
      offer_along(data, start, runs_end, run, selections[0]);
    } else {
      offer_across(data, start, runs_end, run, {selections, selections + width});
    }

    for (int i = 0; i < width; ++i) {
      const std::span<Candidate> best = selections[i].finish();
      if (run > 1) refine(data + i * x_.kept_strides[0], best, run, runs_end, end, selections[i]);
      deliver(first + i, run > 1 ? selections[i].finish() : best);
    }
  }

  bool select_dense(const char* data, int64_t start, int64_t end, Candidate* best) const {
    using monofold_simd::kMaxSelected;
    const int size = problem_.element_size(0);
    const int64_t length = end - start;
    int places[kMaxSelected + 1];
    if (select_dense_ == nullptr || k_ > kMaxSelected || x_.folded_strides[0] != size ||
        length < monofold_simd::kMaxLanes || length > highest<int>() / 2 ||
        !select_dense_(data + start * size, static_cast<int>(length), k_, keys_.code(), places)) {
      return false;
    }
    for (int i = 0; i < k_; ++i) best[i] = {0, start + places[i]};
    return true;
  }

  // Starts the selection again, on the elements of the k best runs and on those in [start, end).
  void refine(const char* data, std::span<Candidate> best, int run, int64_t start, int64_t end,
              Selection& selection) const {
    int64_t runs[kMaxTopK];
    std::sort(runs, std::ranges::transform(best, runs, &Candidate::position).out);
    selection = {best.data(), k_, best.back().key};
    for (const int64_t first : std::span(runs, best.size())) {
      offer_along(data, first, first + run, 1, selection);
    }
    offer_along(data, start, end, 1, selection);
  }

  // Offers each run of one sequence, with the position of its first element.
  void offer_along(const char* data, int64_t start, int64_t end, int run,
                   Selection& selection) const {
    const int64_t stride = x_.folded_strides[0];
    int64_t keys[TopKKeys::kMaxRuns];
    while (start < end) {
      const int count = static_cast<int>(min(end - start, int64_t{run} * TopKKeys::kMaxRuns)) / run;
      keys_.read({data + start * stride, count, run * stride, run, stride}, keys);
      for (int i = 0; i < count; ++i, start += run) selection.offer(keys[i], start);
    }
  }

  // The same for neighbouring sequences, read side by side.
  void offer_across(const char* data, int64_t start, int64_t end, int run,
                    std::span<Selection> selections) const {
    const int64_t stride = x_.folded_strides[0];
    const auto count = static_cast<int>(selections.size());
    int64_t keys[TopKKeys::kMaxRuns];
    for (; start < end; start += run) {
      keys_.read({data + start * stride, count, x_.kept_strides[0], run, stride}, keys);
      for (std::size_t i = 0; i < selections.size(); ++i) selections[i].offer(keys[i], start);
    }
  }

  void write(int64_t sequence, std::span<const Candidate> best) const {
    const Operand& values = problem_.arrays.operands[1];
    const Operand& indices = problem_.arrays.operands[2];
    const char* data = x_.sequence(layout_, sequence);
    char* first_value = values.sequence(layout_, sequence);
    char* first_index = indices.sequence(layout_, sequence);
    const bool is_narrow = problem_.stored[2] == DType::int32;
    for (int64_t i = 0; const Candidate& candidate : best) {
      keys_.copy(data + candidate.position * x_.folded_strides[0],
                 first_value + i * values.folded_strides[0]);
      const auto put = [&](auto index) {
        std::memcpy(first_index + i * indices.folded_strides[0], &index, sizeof(index));
      };
      is_narrow ? put(static_cast<int32_t>(candidate.position)) : put(candidate.position);
      ++i;
    }
  }

  const TopKProblem& problem_;
  const Layout& layout_;
  const Operand& x_;
  TopKKeys keys_;
  monofold_simd::Select select_dense_;
  int k_;
  // Columns are taken in groups of this many, which never cross the end of the fastest kept axis.
  int width_;
  int64_t line_groups_;
  int64_t groups_;
};

}  // namespace

void top_k(const TopKProblem& problem) { TopK(problem).run(); }

}  // namespace monofold::detail::cpu
