#include "runtime/cpu/panels.hpp"

#include <monofold/detail/cpu/runtime.hpp>

#include <algorithm>

#include "core/broadcast.hpp"
#include "runtime/cpu/tuning.hpp"

namespace monofold::detail::cpu {

Lineup lineup_of(const Problem& problem, const VectorForm& form, bool in_columns, bool writes) {
  Lineup lineup = {in_columns, 0, problem.op.inputs + (writes ? 1 : 0)};
  std::fill_n(lineup.types, lineup.end_operand, form.lanes);
  if (problem.op.keeps_first_input_wide && promote(problem.stored[0], form.lanes) != form.lanes) {
    lineup.types[0] = DType::float64;
  }
  if (writes) lineup.least_lines = 16;
  lineup.prefetches = !writes && !in_columns && problem.op.inputs == 1;
  lineup.takes_any_byte = form.fold == VectorFold::logical;
  if (form.own_start) lineup.unused_operand = problem.op.inputs - 1;
  return lineup;
}

Panel read_panel(const Problem& problem, const VectorForm& form, const Stage& stage,
                 const Tile& subtile, Stage::Buffer& buffer) {
  const Stage::Staged first = stage.read(0, subtile, buffer);
  return {first.lines,
          subtile.count,
          static_cast<int>(subtile.length),
          problem.arrays.layout.first_index + subtile.start,
          form.smallest,
          problem.op.inputs > 1 ? stage.read(1, subtile, buffer).lines : first.lines,
          stage.lineup().types[0] == DType::float64,
          first.origin,
          first.origin != 0 || (stage.is_in_place(0, subtile) && stage.is_far())};
}

std::optional<Panel> as_one_row(const Problem& problem, const VectorForm& form, int operands) {
  constexpr int kLongest = 1 << 12;
  if (problem.sequences() != 1 || problem.op.inputs != 1 ||
      problem.arrays.layout.folded.rank != 1 || problem.length() < 1 ||
      problem.length() > kLongest || problem.cast[0] != form.lanes ||
      threads_for(problem.length()) > 1) {
    return {};
  }
  for (int i = 0; i < operands; ++i) {
    const bool is_dense = problem.arrays.operands[i].folded_strides[0] == size_of(form.lanes);
    if (problem.stored[i] != form.lanes || !is_dense) return {};
  }
  const Lines row = {problem.arrays.operands[0].data, 0};
  return Panel{row, 1, static_cast<int>(problem.length()), 0, form.smallest, row, false, 0, false};
}

bool bypasses_cache(const Problem& problem, const VectorForm& form) {
  const Operand* arrays = problem.arrays.operands;
  // Lines that are read anyway gain nothing.
  return arrays[0].data != arrays[problem.op.inputs].data &&
         problem.sequences() * problem.length() * size_of(form.lanes) >=
             cpu_tuning().uncached_bytes;
}

}  // namespace monofold::detail::cpu
