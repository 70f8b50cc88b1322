#include "segments/cpu_vectors.hpp"

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/transfer.hpp"

namespace monofold::detail::cpu {
namespace {

// The operator's elements, states and results all have the type of the lanes.
class VectorSegments {
 public:
  VectorSegments(const Problem& problem, const BlockLoops& loops, const Rows& rows)
      : problem_(problem),
        form_(loops.form),
        vectors_(vector_loops(form_)),
        record_{size_of(form_.lanes), 1, {form_.lanes}, {}},
        folder_(rows, problem.sequences(), problem, loops, kLongBlock,
                [this](const RowBlock& block, int64_t column, void* totals) {
                  BlockStates buffer(problem_);
                  vectors_.fold_ragged(read(block, column, buffer[0]), totals);
                }) {}

  void reduce() {
    folder_.fold([&](int64_t first_row, int rows, int64_t column, const void* totals) {
      write_records(Line::along(problem_, column), first_row, rows, record_, totals);
    });
  }

  void scan() {
    const Operand& out = problem_.arrays.operands[1];
    const bool is_in_place =
        Transfer(problem_, 1, form_.lanes).keeps_bits() && out.folded_strides[0] == record_.bytes;
    folder_.link_long_rows();
    folder_.for_each_block([&](const RowBlock& block, int64_t column) {
      BlockStates inputs(problem_);
      BlockStates outputs(problem_);
      const monofold_simd::Ragged ragged = read(block, column, inputs[0]);
      char* there =
          out.sequence(problem_.arrays.layout, column) + block.first_entry * record_.bytes;
      char* results = is_in_place ? there : outputs[0];
      block.is_subrow ? scan_subrow(block, column, ragged, results)
                      : vectors_.scan_ragged(ragged, results);
      if (is_in_place) return;
      write_records(Line::along(problem_, column), block.first_entry, block.entries(), record_,
                    results);
    });
  }

 private:
  monofold_simd::Ragged read(const RowBlock& block, int64_t column, void* buffer) const {
    return {read_records(Line::along(problem_, column), block.first_entry, block.entries(), record_,
                         buffer),
            block.bounds, block.rows, form_.smallest};
  }

  void scan_subrow(const RowBlock& block, int64_t column, const monofold_simd::Ragged& subrow,
                   char* results) {
    BlockStates before(problem_);
    int64_t heights = block.behind;
    folder_.for_each_subtree(block.first_row, block.behind, column, [&](const char* total) {
      std::memcpy(before[__builtin_ctzll(static_cast<uint64_t>(heights))], total,
                  static_cast<std::size_t>(record_.bytes));
      heights &= heights - 1;
    });
    char* elements = static_cast<char*>(const_cast<void*>(subrow.elements));
    vectors_.scan_rows({{elements, 0}, 1, block.entries(), block.behind, form_.smallest},
                       {{{results, 0}, false}, false, block.entries(), before[0], 1});
  }

  const Problem& problem_;
  VectorForm form_;
  const monofold_simd::OperatorLoops& vectors_;
  Record record_;
  RowFolder folder_;
};

}  // namespace

bool try_vector_segments(const SegmentCall& call, const BlockLoops& loops, const Rows& rows) {
  if (call.order != nullptr || call.reverse || loops.form.own_finish) {
    return false;
  }
  const monofold_simd::OperatorLoops& vectors = vector_loops(loops.form);
  if (call.task == Task::reduce && !call.empty.chosen && vectors.fold_ragged != nullptr) {
    VectorSegments(call.problem, loops, rows).reduce();
    return true;
  }
  if (call.task == Task::scan && vectors.scan_ragged != nullptr) {
    VectorSegments(call.problem, loops, rows).scan();
    return true;
  }
  return false;
}

}  // namespace monofold::detail::cpu
