// One pass finds the state of each sequence's logsumexp, and a second one applies it.
#include "softmax/cpu.hpp"

#include <monofold/core/convert.hpp>
#include <monofold/detail/softmax/plan.hpp>
#include <monofold/ops/parts/softmax.hpp>

#include <vector>

#include "reduce/cpu.hpp"
#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/blocking.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

// The second pass, for an instruction set that has no vector loops for it.
template <class T, bool InColumns>
void normalize_in_turn(const Panel& panel, const void* states, bool log, const Results& results) {
  for (int sequence = 0; sequence < panel.count; ++sequence) {
    const auto sum = static_cast<const SumOfExponentials<T>*>(states)[sequence];
    const Normalizer<T> by = log ? LogSoftmax::normalizer(sum) : Softmax::normalizer(sum);
    for (int i = 0; i < panel.length; ++i) {
      const auto element_in = [&](const Lines& lines) {
        return lines.first + (InColumns ? i : sequence) * lines.stride +
               (InColumns ? sequence : i) * sizeof(T);
      };
      T x;
      std::memcpy(&x, element_in(panel.lines), sizeof(x));
      x = convert_result<T>(log ? LogSoftmax::apply(by, x) : Softmax::apply(by, x));
      std::memcpy(element_in(results.lines), &x, sizeof(x));
    }
  }
}

// Whether lanes should hold sequences. Short rows are transposed for that, and a few long columns
// the other way.
bool suits_columns(const Problem& problem) {
  constexpr int kShortRow = 48;
  constexpr int kLongColumn = 128;
  const Layout& layout = problem.arrays.layout;
  if (problem.sequences() < monofold_simd::kMaxLanes)
    return problem.lies_in_columns() && problem.length() < 16;
  if (!problem.lies_in_columns()) return problem.length() < kShortRow;
  return layout.kept.extents[0] >= monofold_simd::kMaxLanes || problem.length() < kLongColumn;
}

class Normalization {
 public:
  template <class T>
  Normalization(const Problem& problem, SoftmaxForm form, const LogSumExp<T>& /*op*/)
      : problem_(problem),
        folds_(kLoopsOf<Unfinished<LogSumExp<T>>, Targets::baseline>),
        folder_(problem, folds_),
        stage_(problem, lineup_of(problem, folds_.form, suits_columns(problem), true)),
        log_(form == SoftmaxForm::log) {
    const monofold_simd::TypeLoops& vectors = vector_loops(dtype_of<T>);
    const monofold_simd::OperatorLoops& folds = vector_loops(folds_.form);
    fold_ = stage_.in_columns() ? folds.fold_columns : folds.fold_rows;
    apply_ = stage_.in_columns() ? vectors.normalize_columns : vectors.normalize_rows;
    if (apply_ != nullptr) return;
    apply_ = stage_.in_columns() ? &normalize_in_turn<T, true> : &normalize_in_turn<T, false>;
  }

  void run() const {
    // With this many batches each, no thread is left idle for long.
    constexpr int kBatchesPerThread = 4;
    // As many short sequences as stay in the cache, for the second pass to find them there.
    constexpr int kCachedElements = 1 << 13;
    const int64_t sequences = problem_.sequences();
    const int least = stage_.in_columns() && !stage_.transposes() ? kBlock : stage_.together();
    const auto batch = static_cast<int>(
        min(sequences,
            round_up(clamp<int64_t>(kCachedElements / problem_.length(), 1, 4 * kBlock), least)));
    const int threads = threads_for(sequences * problem_.length());
    const bool is_even = threads == 1 || ceil_div(sequences, batch) >= kBatchesPerThread * threads;
    is_even ? run_in_batches(batch) : run_in_passes(batch);
  }

 private:
  void run_in_batches(int batch) const {
    const int64_t each = round_up(ceil_div(least_task_length(), problem_.length()), batch);
    parallel_ranges(problem_.sequences(), each, [&](int64_t first, int64_t end) {
      char* states = MONOFOLD_STACK_STATES(batch * folder_.state_bytes());
      for (; first < end; first += batch) {
        const Tile tile = {first, static_cast<int>(min<int64_t>(batch, end - first)), 0,
                           problem_.length()};
        fold_and_apply(tile, states);
      }
    });
  }

  void run_in_passes(int batch) const {
    const int64_t sequences = problem_.sequences();
    std::vector<char> states(static_cast<std::size_t>(sequences * folder_.state_bytes()));
    const Problem of_states = problem_of_states(problem_, states.data());
    const Reduction reduction{&of_states, &folds_};
    reduce({&reduction, 1});

    const int64_t part_length = ceil_div(least_task_length(), batch);
    const int64_t parts = ceil_div(problem_.length(), part_length);
    parallel_for(ceil_div(sequences, batch) * parts, [&](int64_t task) {
      const int64_t first = task / parts * batch;
      const int64_t start = task % parts * part_length;
      apply({first, static_cast<int>(min<int64_t>(batch, sequences - first)), start,
             min(part_length, problem_.length() - start)},
            states.data() + first * folder_.state_bytes());
    });
  }

  // Sequences that fit a subtile are staged once for both passes.
  void fold_and_apply(const Tile& tile, char* states) const {
    const int longest =
        stage_.in_columns() ? monofold_simd::kLongestColumn : monofold_simd::kLongestRow;
    for (Tile rest = tile; rest.count > 0;) {
      const Tile subtile = stage_.first_subtile(rest);
      if (fold_ == nullptr || subtile.length < tile.length || tile.length > longest) {
        folder_.fold(rest, states);
        return apply(rest, states);
      }
      transform_panel(problem_, folds_.form, stage_, subtile,
                      [&](const Panel& panel, const Results& results) {
                        fold_(panel, states);
                        apply_(panel, states, log_, results);
                      });
      rest = rest.without(subtile.count);
    }
  }

  void apply(const Tile& tile, const char* states) const {
    stage_.for_each_subtile(tile, monofold_simd::kLongestRow, [&](const Tile& subtile) {
      const char* own = states + (subtile.first - tile.first) * folder_.state_bytes();
      transform_panel(
          problem_, folds_.form, stage_, subtile,
          [&](const Panel& panel, const Results& results) { apply_(panel, own, log_, results); });
    });
  }

  const Problem& problem_;
  const Loops& folds_;
  TileFolder folder_;
  Stage stage_;
  bool log_;
  decltype(monofold_simd::OperatorLoops::fold_rows) fold_;
  monofold_simd::Normalize apply_;
};

}  // namespace

void sum_exponentials(const Problem& problem) {
  const Reduction reduction{&problem,
                            problem.cast[0] == DType::float64
                                ? &kLoopsOf<Unfinished<LogSumExp<double>>, Targets::baseline>
                                : &kLoopsOf<Unfinished<LogSumExp<float>>, Targets::baseline>};
  reduce({&reduction, 1});
}

void softmax(SoftmaxForm form, const Problem& problem) {
  in_blocks(problem, [&](const Problem& part) {
    if (part.cast[0] == DType::float64) {
      Normalization(part, form, LogSumExp<double>{}).run();
    } else {
      Normalization(part, form, LogSumExp<float>{}).run();
    }
  });
}

}  // namespace monofold::detail::cpu
