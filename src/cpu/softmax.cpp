#include "cpu/softmax.hpp"

#include <monofold/cpu/reduce.hpp>
#include <monofold/ops/parts/softmax.hpp>
#include <monofold/plan/softmax_plan.hpp>

#include <vector>

namespace monofold::detail::cpu {
namespace {

template <class Form, class T>
class Normalization {
  using Op = LogSumExp<T>;

 public:
  explicit Normalization(const Problem& problem) : problem_(problem), blocks_(problem) {}

  void run() const {
    const bool in_columns = problem_.lies_in_columns() && problem_.sequences() >= kMinColumns;
    const bool few_and_long =
        problem_.sequences() < kManySequences && problem_.length() > least_task_length();
    if ((in_columns || few_and_long) && states_fit_in_scratch(problem_, tuning())) {
      const std::vector<Normalizer<T>> normalizers = find_normalizers();
      in_columns ? apply_across(normalizers.data()) : apply_along(normalizers.data());
    } else {
      take_sequences_in_turn();
    }
  }

 private:
  // Fewer columns than this are faster one at a time.
  static constexpr int kMinColumns = 8;
  // Enough to keep any number of threads evenly busy.
  static constexpr int kManySequences = 256;

  // Calls visit(0) to visit(count - 1), each of which handles so many elements.
  template <class Visit>
  static void for_each_item(int64_t count, int64_t elements, const Visit& visit) {
    const int64_t each = ceil_div(least_task_length(), elements);
    parallel_for(ceil_div(count, each), [&](int64_t task) {
      for (int64_t i = task * each; i < min(count, (task + 1) * each); ++i) visit(i);
    });
  }

  // Writes the results from `first` on, up to a block of them or to `end`.
  template <class NormalizerOf>
  void apply_to_block(const Line& line, int64_t first, int64_t end,
                      const NormalizerOf& normalizer) const {
    const auto count = static_cast<int>(min<int64_t>(kBlock, end - first));
    T buffer[kBlock];
    const T* inputs = blocks_.read(line, first, count, buffer);
    for (int i = 0; i < count; ++i) buffer[i] = Form::apply(normalizer(first + i), inputs[i]);
    blocks_.write(line, first, count, buffer);
  }

  // The second reading of a sequence finds it in the cache.
  void take_sequences_in_turn() const {
    const int64_t length = problem_.length();
    for_each_item(problem_.sequences(), length, [&](int64_t sequence) {
      const Line line = Line::along(problem_, sequence);
      const Normalizer<T> normalizer =
          Form::normalizer(fold_range(Op{}, blocks_, line, 0, length, 0));
      for (int64_t first = 0; first < length; first += kBlock) {
        apply_to_block(line, first, length, [&](int64_t /*element*/) { return normalizer; });
      }
    });
  }

  std::vector<Normalizer<T>> find_normalizers() const {
    std::vector<Normalizer<T>> normalizers(static_cast<std::size_t>(problem_.sequences()));
    const Problem of_states = problem_of_states(problem_, normalizers.data());
    const Reduction reduction{&of_states, &LoopsOf<Unfinished<Op>>::kLoops};
    reduce({&reduction, 1});
    // Each holds a state's two fields so far.
    for_each_item(problem_.sequences(), 1, [&](int64_t sequence) {
      Normalizer<T>& slot = normalizers[static_cast<std::size_t>(sequence)];
      slot = Form::normalizer(bit_cast<typename Op::State>(slot));
    });
    return normalizers;
  }

  void apply_along(const Normalizer<T>* normalizers) const {
    const int64_t blocks = ceil_div(problem_.length(), kBlock);
    for_each_item(problem_.sequences() * blocks, kBlock, [&](int64_t i) {
      const Normalizer<T> normalizer = normalizers[i / blocks];
      apply_to_block(Line::along(problem_, i / blocks), i % blocks * kBlock, problem_.length(),
                     [&](int64_t /*element*/) { return normalizer; });
    });
  }

  void apply_across(const Normalizer<T>* normalizers) const {
    const int64_t blocks = ceil_div(problem_.sequences(), kBlock);
    for_each_item(problem_.length() * blocks, min<int64_t>(kBlock, problem_.sequences()),
                  [&](int64_t i) {
                    apply_to_block(Line::across(problem_, i / blocks), i % blocks * kBlock,
                                   problem_.sequences(),
                                   [&](int64_t sequence) { return normalizers[sequence]; });
                  });
  }

  const Problem& problem_;
  Blocks<Op> blocks_;
};

template <class Form>
void normalize(const Problem& problem) {
  if (problem.cast[0] == DType::float64) {
    Normalization<Form, double>(problem).run();
  } else {
    Normalization<Form, float>(problem).run();
  }
}

}  // namespace

void softmax(SoftmaxForm form, const Problem& problem) {
  form == SoftmaxForm::log ? normalize<LogSoftmax>(problem) : normalize<Softmax>(problem);
}

}  // namespace monofold::detail::cpu
