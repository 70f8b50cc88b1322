// A checked call of a row program.
#pragma once

#include <monofold/detail/plan/problem.hpp>
#include <monofold/detail/rowwise/programs.hpp>

namespace monofold::detail {

struct RowProgramFacts {
  int arrays;
  int weights;
  int folds;
  int sums;
};

inline RowProgramFacts facts_of(RowFunction function) {
  RowProgramFacts facts{};
  for_each_index<kFieldCount<RowPrograms<float>>>([&]<int I>(Index<I>) {
    using Program = Field<I, RowPrograms<float>>;
    if (I == static_cast<int>(function))
      facts = {Program::kArrays, Program::kWeights, Program::kFolds, Program::kSums};
  });
  return facts;
}

// What a missing weight points to.
inline constexpr float kMissingWeight = 0;

// Its inputs are the program's, broadcast to one shape.
struct RowProblem : Problem {
  RowFunction function;
  DType working;

  RowProgramFacts program() const { return facts_of(function); }
  int output() const { return op.inputs; }
  bool is_missing(int input) const {
    return arrays.operands[input].data == static_cast<const void*>(&kMissingWeight);
  }
};

// The totals of subtrees of rows: for each, a line for each sum.
struct SubtreeSums {
  void* data = nullptr;
  int64_t subtrees = 0;
  int64_t pitch = 0;  // in elements
};

}  // namespace monofold::detail
