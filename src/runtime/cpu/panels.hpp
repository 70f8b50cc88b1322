// Subtiles as the loops in src/simd/ take them.
#pragma once

#include <monofold/detail/cpu/vector_form.hpp>

#include <optional>

#include "runtime/cpu/stage.hpp"

namespace monofold::detail::cpu {

using monofold_simd::Panel;
using monofold_simd::Results;

// With `writes`, for the problem's output too, which has a result for each element.
Lineup lineup_of(const Problem& problem, const VectorForm& form, bool in_columns, bool writes);

Panel read_panel(const Problem& problem, const VectorForm& form, const Stage& stage,
                 const Tile& subtile, Stage::Buffer& buffer);

// The whole of a call on one short vector, if its first so many operands are dense and of the
// loops' type. That is most small calls, which planning would make a tenth slower.
std::optional<Panel> as_one_row(const Problem& problem, const VectorForm& form, int operands);

// Whether results that are written in place should pass the cache by.
bool bypasses_cache(const Problem& problem, const VectorForm& form);

// Calls work(panel, results), and writes the results.
template <class Work>
[[gnu::noinline]] void transform_panel(const Problem& problem, const VectorForm& form,
                                       const Stage& stage, const Tile& subtile, const Work& work) {
  Stage::Buffer buffer;
  const int output = problem.op.inputs;
  const bool is_in_place = stage.is_in_place(output, subtile);
  work(read_panel(problem, form, stage, subtile, buffer),
       Results{stage.place_for(output, subtile, buffer).lines,
               is_in_place && bypasses_cache(problem, form), is_in_place && stage.is_far()});
  stage.write(output, subtile, buffer);
}

}  // namespace monofold::detail::cpu
