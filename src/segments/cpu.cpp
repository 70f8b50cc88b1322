#include "segments/cpu.hpp"

#include <monofold/ops/parts/softmax.hpp>
#include <monofold/ops/sum.hpp>

#include "core/integers_of.hpp"
#include "segments/cpu_columns.hpp"
#include "segments/cpu_vectors.hpp"

namespace monofold::detail::cpu {
namespace {

// Some operands of one column, as dense copies. An operator's loops then see no other positions.
class Scattered {
 public:
  Scattered(const Problem& problem, int64_t column)
      : whole_(problem), column_(column), dense_(problem) {
    for (int i = 0; i < problem.operand_count(); ++i) {
      dense_.arrays.operands[i].data = elements_[i];
      dense_.arrays.operands[i].folded_strides[0] = problem.element_size(i);
    }
  }

  const Problem& problem() const { return dense_; }

  void gather_inputs(const int64_t* positions, int count) {
    for (int i = 0; i < whole_.op.inputs; ++i) move<true>(i, positions, count);
  }

  void scatter_outputs(const int64_t* positions, int count) {
    for (int i = whole_.op.inputs; i < whole_.operand_count(); ++i)
      move<false>(i, positions, count);
  }

 private:
  static constexpr int kWidest = sizeof(Complex<double>);

  template <bool Gathers, int Size = 1>
  void move(int operand, const int64_t* positions, int count) {
    if constexpr (Size < kWidest) {
      if (whole_.element_size(operand) > Size)
        return move<Gathers, 2 * Size>(operand, positions, count);
    }
    const Operand& array = whole_.arrays.operands[operand];
    char* start = array.sequence(whole_.arrays.layout, column_);
    for (int i = 0; i < count; ++i) {
      char* there = start + positions[i] * array.folded_strides[0];
      char* here = elements_[operand] + i * Size;
      std::memcpy(Gathers ? here : there, Gathers ? there : here, Size);
    }
  }

  const Problem& whole_;
  int64_t column_;
  Problem dense_;
  alignas(kWidest) char elements_[kMaxOperands][kBlock * kWidest];
};

class Segmented {
 public:
  Segmented(const SegmentCall& call, const BlockLoops& loops, const Rows& rows)
      : call_(call),
        problem_(call.problem),
        loops_(loops),
        rows_(rows),
        order_(call.order != nullptr ? Positions{integers_of(*call.order)} : Positions{}),
        folder_(rows, problem_.sequences(), problem_, loops, kBlock,
                [this](const RowBlock& block, int64_t column, void* totals) {
                  BlockStates states(problem_);
                  lift(block, column, states[0]);
                  loops_.fold(problem_, states[0], block.bounds, block.rows, totals);
                }) {}

  void reduce() {
    folder_.fold([&](int64_t first_row, int rows, int64_t column, const void* totals) {
      int64_t lengths[kBlock];
      lengths[0] = 0;  // overwritten, which compilers cannot tell
      for (int i = 0; i < rows; ++i) lengths[i] = length_of(first_row + i);
      loops_.store(Line::along(problem_, column), first_row, rows, totals, lengths);
      for (int i = 0; call_.empty.chosen && i < rows; ++i) {
        if (lengths[i] == 0) write_empty(first_row + i, column);
      }
    });
  }

  void scan() {
    folder_.link_long_rows();
    folder_.for_each_block([&](const RowBlock& block, int64_t column) {
      BlockStates states(problem_);
      lift(block, column, states[0]);
      loops_.scan(problem_, states[0], block.bounds, block.rows);
      folder_.for_each_subtree(block.first_row, block.behind, column, [&](const char* sibling) {
        loops_.take_in(problem_, sibling, states[0], block.entries());
      });
      const bool exclusive = call_.task == Task::exclusive_scan;
      if (exclusive) shift_by_one(block, column, states);

      int64_t counts[kBlock];
      for_each_entry(block, [&](int row, int i) {
        counts[i] = block.behind + i - block.bounds[row] + (exclusive ? 0 : 1);
      });
      write(loops_, block, column, states[0], counts);
      if (call_.task == Task::longer_scan && block.behind == 0) write_initial(block, column);
    });
  }

  // The loops are those of LogSumExp<T>.
  template <class Form, class T>
  void normalize() {
    folder_.link_long_rows();
    folder_.for_each_block([&](const RowBlock& block, int64_t column) {
      SumOfExponentials<T> states[kBlock];
      SumOfExponentials<T> totals[kBlock];
      lift(block, column, states);
      if (block.is_subrow) {
        folder_.fold_subtrees(block.first_row, length_of(block.first_row), column, totals);
      } else {
        loops_.fold(problem_, states, block.bounds, block.rows, totals);
      }
      T results[kBlock];
      for (int row = 0; row < block.rows; ++row) {
        const Normalizer<T> normalizer = Form::normalizer(totals[row]);
        for (int i = block.bounds[row]; i < block.bounds[row + 1]; ++i) {
          results[i] = Form::apply(normalizer, states[i].largest);
        }
      }
      // A sum's state is its result.
      write(BlockLoopsOf<Sum<T>>::kLoops, block, column, results, kZeros);
    });
  }

 private:
  static constexpr int64_t kZeros[kBlock] = {};

  template <class Visit>
  static void for_each_entry(const RowBlock& block, const Visit& visit) {
    for (int row = 0; row < block.rows; ++row) {
      for (int i = block.bounds[row]; i < block.bounds[row + 1]; ++i) visit(row, i);
    }
  }

  int64_t length_of(int64_t row) const { return rows_.offsets[row + 1] - rows_.offsets[row]; }
  bool is_in_order() const { return call_.order == nullptr && !call_.reverse; }

  // Where a row's entry is in the inputs. A reverse scan starts from each row's end.
  int64_t position(int64_t row, int64_t entry) const {
    return order_[call_.reverse ? rows_.offsets[row] + rows_.offsets[row + 1] - 1 - entry : entry];
  }

  void lift(const RowBlock& block, int64_t column, void* states) const {
    if (block.entries() == 0) return;
    if (is_in_order() && call_.starts == nullptr) {
      return loops_.lift(problem_, column, block.first_entry, block.entries(), nullptr, states);
    }
    int64_t positions[kBlock];
    for_each_entry(block, [&](int row, int i) {
      positions[i] = position(block.first_row + row, block.first_entry + i);
    });
    Scattered scattered(problem_, column);
    scattered.gather_inputs(positions, block.entries());
    for (int i = 0; call_.starts != nullptr && i < block.entries(); ++i)
      positions[i] = call_.starts[positions[i]] ^ 1;
    loops_.lift(scattered.problem(), 0, 0, block.entries(), positions, states);
  }

  void write(const BlockLoops& loops, const RowBlock& block, int64_t column, const void* states,
             const int64_t* counts) const {
    const bool is_longer = call_.task == Task::longer_scan;
    if (block.entries() == 0) return;
    if (is_in_order() && !is_longer) {
      return loops.store(Line::along(problem_, column), block.first_entry, block.entries(), states,
                         counts);
    }
    int64_t positions[kBlock];
    for_each_entry(block, [&](int row, int i) {
      positions[i] = position(block.first_row + row, block.first_entry + i);
      if (is_longer) positions[i] += block.first_row + row + (call_.reverse ? 0 : 1);
    });
    write_at(loops, positions, block.entries(), column, states, counts);
  }

  void write_at(const BlockLoops& loops, const int64_t* positions, int count, int64_t column,
                const void* states, const int64_t* counts) const {
    Scattered scattered(problem_, column);
    loops.store(Line::along(scattered.problem(), 0), 0, count, states, counts);
    scattered.scatter_outputs(positions, count);
  }

  // The folds of so many empty rows.
  void make_identities(void* states, int count) const {
    constexpr int kBounds[kBlock + 1] = {};
    loops_.fold(problem_, states, kBounds, count, states);
  }

  void shift_by_one(const RowBlock& block, int64_t column, BlockStates& states) {
    std::memmove(states[1], states[0],
                 static_cast<std::size_t>(states[block.entries()] - states[0]));
    if (block.behind > 0)
      return folder_.fold_subtrees(block.first_row, block.behind, column, states[0]);
    for (int row = 0; row < block.rows; ++row) make_identities(states[block.bounds[row]], 1);
  }

  void write_initial(const RowBlock& block, int64_t column) const {
    BlockStates states(problem_);
    int64_t positions[kBlock];
    make_identities(states[0], block.rows);
    for (int i = 0; i < block.rows; ++i) {
      const int64_t row = block.first_row + i;
      positions[i] = row + rows_.offsets[row + (call_.reverse ? 1 : 0)];
    }
    write_at(loops_, positions, block.rows, column, states[0], kZeros);
  }

  void write_empty(int64_t row, int64_t column) const {
    for (int i = 0; i < problem_.op.outputs; ++i) {
      const int operand = problem_.op.inputs + i;
      const Operand& array = problem_.arrays.operands[operand];
      std::memcpy(array.sequence(problem_.arrays.layout, column) + row * array.folded_strides[0],
                  call_.empty.bytes[i], static_cast<std::size_t>(problem_.element_size(operand)));
    }
  }

  const SegmentCall& call_;
  const Problem& problem_;
  const BlockLoops& loops_;
  const Rows& rows_;
  Positions order_;
  RowFolder folder_;
};

template <class Form>
void normalize(Segmented& segmented, DType dtype) {
  dtype == DType::float64 ? segmented.normalize<Form, double>()
                          : segmented.normalize<Form, float>();
}

}  // namespace

void run_segments(const SegmentCall& call, const Loops& loops, const Rows& rows) {
  if (try_reduce_columns(call, loops, rows) || try_vector_segments(call, loops, rows)) return;
  Segmented segmented(call, loops, rows);
  if (call.task == Task::reduce) return segmented.reduce();
  if (call.task == Task::softmax) return normalize<Softmax>(segmented, call.problem.cast[0]);
  if (call.task == Task::log_softmax) return normalize<LogSoftmax>(segmented, call.problem.cast[0]);
  segmented.scan();
}

}  // namespace monofold::detail::cpu
