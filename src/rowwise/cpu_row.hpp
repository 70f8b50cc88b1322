// A row whose elements lie side by side in the working type, as rowwise/program.hpp describes a
// Row.
#pragma once

#include <monofold/core/any_type.hpp>
#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/detail/rowwise/problem.hpp>

#include <vector>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {

// Nothing need be aligned.
struct DenseRow {
  const RowProblem* problem;
  int64_t index;
  Array<const char*, 3> inputs;
  char* out;
  Array<char*, 2> terms;
  // Whether the pool's threads share it. Otherwise it is within one of their tasks.
  bool is_shared;
};

template <class Program>
class Row {
  using T = typename Program::Number;

 public:
  explicit Row(const DenseRow& row) : row_(row) {}

  int64_t length() const { return row_.problem->length(); }
  T first() const { return load_element<T>(row_.inputs[0]); }
  static bool any(bool condition) { return condition; }
  static void save(const auto& /*value*/) {}

  template <int Input, class To>
  To scalar() const {
    const Problem& problem = *row_.problem;
    return read_as<To>(static_cast<int>(problem.stored[Input]),
                       problem.arrays.operands[Input].sequence(problem.arrays.layout, row_.index));
  }

  template <class Op, class Leaf>
  auto fold(Op /*op*/, const Leaf& leaf) const {
    using Fold = Each<Op, kLeafInputs<Program, Op, Leaf>>;
    constexpr int kHeight = 40;
    const auto fold_task = [&](int64_t first, int64_t count) {
      return fold_in_turn<kHeight, 1>(Fold{}, ceil_div(count, kBlockLength), [&](int64_t block) {
        const int64_t done = block * kBlockLength;
        return fold_block<Op, Fold>(leaf, first + done, min(count - done, kBlockLength));
      });
    };
    if (!row_.is_shared) return fold_task(0, length());
    std::vector<typename Fold::State> totals(ceil_div(length(), kTaskLength));
    in_tasks([&](int64_t first, int64_t count) {
      totals[first / kTaskLength] = fold_task(first, count);
    });
    return fold_in_turn<kHeight, 1>(Fold{}, std::ssize(totals),
                                    [&](int64_t i) { return totals[i]; });
  }

  template <class Function>
  void map(const Function& function, int64_t marked = -1) const {
    in_tasks([&](int64_t first, int64_t count) {
      const auto mark = static_cast<int>(clamp<int64_t>(marked - first, -1, count));
      vectorized([&] { map_elements(function, row_, first, static_cast<int>(count), mark); });
    });
  }

 private:
  static constexpr int64_t kBlockLength = 2048;
  static constexpr int64_t kLineLength = kBlockLength + 80;  // so that lines share no cache set
  static constexpr int64_t kTaskLength = 1 << 15;

  static RowElements<Program> elements_at(const Array<const char*, 3>& inputs, int64_t i) {
    RowElements<Program> elements;
    for_each_index<Program::kArrays + Program::kWeights>(
        [&]<int I>(Index<I>) { elements[I] = load_element<T>(inputs[I] + i * sizeof(T)); });
    return elements;
  }

  // These two's arguments are copies, which no store can alias.
  template <class Function>
  static void map_elements(const Function function, const DenseRow row, int64_t first, int count,
                           int mark) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; ++i) {
      const auto mapped = function(elements_at(row.inputs, first + i), i == mark);
      const int64_t at = (first + i) * sizeof(T);
      store_element(row.out + at, convert_result<T>(mapped[0]));
      for_each_index<Program::kSums>(
          [&]<int I>(Index<I>) { store_element(row.terms[I] + at, mapped[1 + I]); });
    }
  }

  template <class Leaf, int Count>
  static void lay_out(const Leaf leaf, const Array<const char*, 3> inputs, int64_t first, int count,
                      T (&lines)[Count][kLineLength]) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; ++i) {
      const auto terms = leaf(elements_at(inputs, first + i));
      for_each_index<Count>([&]<int I>(Index<I>) { lines[I][i] = terms[I]; });
    }
  }

  template <class Work>
  void in_tasks(const Work& work) const {
    const auto task = [&](int64_t i) {
      work(i * kTaskLength, min(kTaskLength, length() - i * kTaskLength));
    };
    const int64_t tasks = ceil_div(length(), kTaskLength);
    if (row_.is_shared) return parallel_for(tasks, task);
    for (int64_t i = 0; i < tasks; ++i) task(i);
  }

  template <class Op, class Fold, class Leaf>
  [[gnu::noinline]] typename Fold::State fold_block(const Leaf& leaf, int64_t first,
                                                    int64_t count) const {
    constexpr int kCount = sizeof(typename Fold::State) / sizeof(typename Op::State);
    alignas(64) T lines[kCount][kLineLength];
    vectorized([&] { lay_out(leaf, row_.inputs, first, static_cast<int>(count), lines); });
    typename Fold::State totals;
    if (const auto fold_rows = vector_loops(vector_form_of<Op>()).fold_rows) {
      const monofold_simd::Lines all = {reinterpret_cast<char*>(lines), sizeof(lines[0])};
      fold_rows({all, kCount, static_cast<int>(count), 0, false, {}, false, 0, false}, &totals);
      return totals;
    }
    for (int k = 0; k < kCount; ++k) {
      totals[k] = fold_in_turn<floor_log2(kBlockLength), 1>(
          Op{}, count, [&](int64_t i) { return Op{}.lift(lines[k][i]); });
    }
    return totals;
  }

  const DenseRow& row_;
};

}  // namespace monofold::detail::cpu
