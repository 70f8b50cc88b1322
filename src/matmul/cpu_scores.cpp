#include <algorithm>

#include "matmul/cpu.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

template <class T, class Mask>
void align_rows(const Scores& all, int64_t first_row, int64_t end_row) {
  for (int64_t number = first_row; number < end_row; ++number) {
    const ScoreRow<T, Mask> row(all, number);
    int end = row.seen;
    while (end > 0 && row.is_masked(end - 1)) --end;
    int first = 0;
    while (first < end && row.is_masked(first)) ++first;
    all.windows[number] = {first, end - first};
    for (int key = first; key < end; ++key) row.scores[key - first] = row.score(key);
    std::fill(row.scores + end - first, row.scores + row.length, lowest<T>());
  }
}

template <class T>
auto loop_for(std::optional<DType> mask) {
  if (!mask) return &align_rows<T, NoMask>;
  if (mask == DType::float16) return &align_rows<T, float16>;
  if (mask == DType::bfloat16) return &align_rows<T, bfloat16>;
  if (mask == DType::float32) return &align_rows<T, float>;
  return mask == DType::float64 ? &align_rows<T, double> : &align_rows<T, bool>;
}

}  // namespace

void align_scores(const Scores& scores, DType working, std::optional<DType> mask) {
  const auto loop = working == DType::float64 ? loop_for<double>(mask) : loop_for<float>(mask);
  parallel_ranges(scores.layout.kept.count,
                  ceil_div(least_task_length(), scores.layout.folded.count + 1),
                  [&](int64_t first, int64_t end) { loop(scores, first, end); });
}

}  // namespace monofold::detail::cpu
