// Orders sequences so that neighbours are near each other in the output as well as in the input.
#pragma once

#include <algorithm>

#include "runtime/cpu/tile.hpp"

namespace monofold::detail::cpu {

// Sequences come in the input's order. Where the output runs along another kept axis, each would
// write to a cache line of its own. So the input's fastest axis is cut into blocks, and the
// output's goes next. That makes two problems, of which the second has the ragged block.
class Blocking {
 public:
  // A block has about so many sequences, for both axes together.
  Blocking(const Problem& problem, int sequences) {
    constexpr int kUnit = 16;
    const Layout& layout = problem.arrays.layout;
    if (layout.kept.rank == 1 || layout.kept.rank == kMaxAxes) return;
    const NearestAxis nearest(layout, problem.arrays.operands[problem.op.inputs]);
    if (!nearest.is_kept || nearest.index == 0) return;
    const int64_t across = min<int64_t>(layout.kept.extents[nearest.index], kUnit);
    const int64_t width = round_up(sequences / across, kUnit);
    if (layout.kept.extents[0] >= 2 * width) axis_ = nearest.index, width_ = width;
  }

  bool applies() const { return width_ > 0; }
  int parts(const Problem& problem) const {
    return problem.arrays.layout.kept.extents[0] % width_ == 0 ? 1 : 2;
  }

  Problem part(const Problem& whole, int which) const {
    Problem problem = whole;
    const Extents& before = whole.arrays.layout.kept;
    Extents& kept = problem.arrays.layout.kept;
    const int64_t blocks = before.extents[0] / width_;
    const auto reorder = [&](int64_t* values, int64_t of_blocks) {
      std::rotate(values + 1, values + axis_, values + axis_ + 1);
      values[before.rank] = of_blocks;
    };
    reorder(kept.extents, blocks);
    kept.extents[0] = which == 0 ? width_ : before.extents[0] % width_;
    kept.rank += which == 0 ? 1 : 0;
    kept.count = before.count / before.extents[0] * kept.extents[0] * (which == 0 ? blocks : 1);
    for (int i = 0; i < problem.operand_count(); ++i) {
      Operand& array = problem.arrays.operands[i];
      reorder(array.kept_strides, width_ * array.kept_strides[0]);
      array.data += which * blocks * width_ * array.kept_strides[0];
    }
    return problem;
  }

 private:
  int axis_ = 0;
  int64_t width_ = 0;
};

// Calls run(problem) for the problem or for its parts.
template <class Run>
void in_blocks(const Problem& problem, const Run& run) {
  const Blocking blocking(problem, 256);
  if (!blocking.applies()) return run(problem);
  for (int i = 0; i < blocking.parts(problem); ++i) run(blocking.part(problem, i));
}

}  // namespace monofold::detail::cpu
