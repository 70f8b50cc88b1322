#include "segments/cpu_columns.hpp"

#include "core/integers_of.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/prefetch.hpp"
#include "segments/cpu_lines.hpp"

namespace monofold::detail::cpu {
namespace {

// Its sequences are the entries.
Problem transposed(Problem problem) {
  std::swap(problem.arrays.layout.kept, problem.arrays.layout.folded);
  for (Operand& array : problem.arrays.operands)
    std::swap(array.kept_strides, array.folded_strides);
  return problem;
}

class ColumnReduction {
 public:
  ColumnReduction(const SegmentCall& call, const Loops& loops, const Rows& rows)
      : call_(call),
        problem_(call.problem),
        by_entries_(transposed(problem_)),
        loops_(loops),
        rows_(rows),
        order_(call.order != nullptr ? Positions{integers_of(*call.order)} : Positions{}) {}

  // Whether it is a plain sum of contiguous lines, for which there are vector loops.
  bool sums_in_vectors() const {
    const VectorForm& form = loops_.form;
    const auto is_plain = [&](int operand) {
      return problem_.stored[operand] == form.lanes &&
             problem_.arrays.operands[operand].kept_strides[0] == size_of(form.lanes);
    };
    return form.fold == VectorFold::sum && !form.own_finish &&
           vector_loops(form.lanes).products.sum_lines != nullptr && is_plain(0) && is_plain(1) &&
           problem_.cast[0] == form.lanes && problem_.arrays.layout.kept.rank == 1 &&
           (order_.data == nullptr || order_.bytes == 4);
  }

  void run() const {
    const bool in_vectors = sums_in_vectors();
    RowFolder(rows_, problem_.sequences(), problem_, loops_, kLongBlock, {})
        .fold_strips(
            [&](const RowBlock& block, int64_t first, int64_t end, char* nodes) {
              in_vectors ? sum(block, first, end, nodes) : fold(block, first, end, nodes);
              for (int row = 0; call_.empty.chosen && row < block.rows; ++row) {
                if (block.bounds[row] == block.bounds[row + 1])
                  write_empty(block.first_row + row, first, end);
              }
            },
            [&](int64_t row, int /*rows*/, int64_t column, const void* total) {
              store(row, column, 1, total);
            },
            in_vectors ? kWidestStrip : kBlock);
  }

 private:
  // Memory is faster in pieces of a few pages.
  static constexpr int kWidestStrip = 16 * kBlock;

  void sum(const RowBlock& block, int64_t first, int64_t end, char* nodes) const {
    const Operand& x = problem_.arrays.operands[0];
    const Operand& out = problem_.arrays.operands[1];
    const auto* order = reinterpret_cast<const uint32_t*>(order_.data);
    const int64_t skipped = first * x.kept_strides[0];
    vector_loops(loops_.form.lanes)
        .products.sum_lines({
            .x =
                x.data + skipped + (order != nullptr ? 0 : block.first_entry * x.folded_strides[0]),
            .stride = x.folded_strides[0],
            .indices = order != nullptr ? order + block.first_entry : nullptr,
            .last_index = highest<uint32_t>(),
            .values = nullptr,
            .readable = rows_.entries() - block.first_entry,
            .bounds = block.bounds,
            .rows = block.rows,
            .width = static_cast<int>(end - first),
            .sums = nodes != nullptr ? nodes
                                     : out.data + skipped + block.first_row * out.folded_strides[0],
            .sums_stride = out.folded_strides[0],
        });
  }

  void fold(const RowBlock& block, int64_t first, int64_t end, char* nodes) const {
    constexpr int kAhead = 8;
    const int bytes = problem_.op.state_bytes;
    const auto lift = [&](int i, int64_t column, int count, void* states) {
      const Operand& x = problem_.arrays.operands[0];
      const int64_t later = order_[min(block.first_entry + i + kAhead, rows_.entries() - 1)];
      prefetch_lines(x.sequence(problem_.arrays.layout, column), later * x.folded_strides[0],
                     min(count * problem_.element_size(0), 4 * kCacheLine));
      const int64_t position = order_[block.first_entry + i];
      int64_t indices[kBlock];
      if (loops_.takes_index) std::fill_n(indices, count, position);
      loops_.lift(by_entries_, position, column, count, loops_.takes_index ? indices : nullptr,
                  states);
    };
    fold_lines(problem_, loops_, block, first, end, lift,
               [&](int row, int64_t column, int count, const char* totals) {
                 if (nodes == nullptr) return store(block.first_row + row, column, count, totals);
                 std::copy_n(totals, count * bytes, nodes + (column - first) * bytes);
               });
  }

  void store(int64_t row, int64_t first, int count, const void* totals) const {
    int64_t lengths[kBlock];
    std::fill_n(lengths, max(count, 1), rows_.offsets[row + 1] - rows_.offsets[row]);
    loops_.store(Line::across(problem_, row), first, count, totals, lengths);
  }

  void write_empty(int64_t row, int64_t first, int64_t end) const {
    Record record = {0, problem_.op.outputs, {}, {}};
    for (int i = 0; i < record.fields; ++i) {
      record.types[i] = problem_.stored[problem_.op.inputs + i];
      record.offsets[i] = static_cast<uint8_t>(i * sizeof(call_.empty.bytes[0]));
    }
    for (; first < end; first += kBlock) {
      const auto count = static_cast<int>(min<int64_t>(end - first, kBlock));
      write_records(Line::across(problem_, row), first, count, record, call_.empty.bytes);
    }
  }

  const SegmentCall& call_;
  const Problem& problem_;
  const Problem by_entries_;
  const Loops& loops_;
  const Rows& rows_;
  Positions order_;
};

}  // namespace

bool try_reduce_columns(const SegmentCall& call, const Loops& loops, const Rows& rows) {
  constexpr int kLeastColumns = 8;
  const int64_t columns = call.problem.sequences();
  if (call.task != Task::reduce || !call.problem.lies_in_columns()) return false;
  const ColumnReduction reduction(call, loops, rows);
  const int least = !reduction.sums_in_vectors() ? kLeastColumns
                    : call.order != nullptr      ? 2
                                                 : kLeastColumns / 2;
  if (columns >= least) reduction.run();
  return columns >= least;
}

}  // namespace monofold::detail::cpu
