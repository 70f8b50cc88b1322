// Presents whole rows to a program, dense and in its working type, and sums its terms.
#include "rowwise/cpu.hpp"

#include <memory>
#include <utility>

#include "rowwise/cpu_row.hpp"
#include "runtime/cpu/allocating.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/stage.hpp"

namespace monofold::detail::cpu {
namespace {

using RunRow = void (*)(const DenseRow& row);

template <class Program>
void run_program(const DenseRow& given) {
  Row<Program> row(given);
  Program::run(row, given.problem->arrays.parameters.as<RowParameters>());
}

template <class T, int... Functions>
constexpr auto programs_on(std::integer_sequence<int, Functions...> /*functions*/) {
  return std::array<RunRow, sizeof...(Functions)>{
      &run_program<Field<Functions, RowPrograms<T>>>...};
}

template <class T>
constexpr auto kPrograms = programs_on<T>(
    std::make_integer_sequence<int, static_cast<int>(RowFunction::rms_norm_weight_gradient)>{});

// Some of the inputs, and the output.
Problem with_inputs(const Problem& whole, int first, int count) {
  Problem part = whole;
  part.op.inputs = count;
  for (int i = 0; i <= count; ++i) {
    const int from = i < count ? first + i : whole.op.inputs;
    part.arrays.operands[i] = whole.arrays.operands[from];
    part.cast[i] = from == 0 ? whole.cast[0] : whole.stored[from];
    part.stored[i] = whole.stored[from];
  }
  return part;
}

template <class T>
class RowRunner {
  using Memory = std::unique_ptr<T[]>;

 public:
  explicit RowRunner(const RowProblem& problem)
      : problem_(problem),
        program_(problem.program()),
        arrays_(with_inputs(problem, 0, program_.arrays)),
        stage_(arrays_, lineup(program_.arrays + 1)),
        batch_(batch_size()),
        weights_(allocate_rows(program_.weights)) {
    for (int i = 0; i < program_.weights; ++i) {
      T* row = weights_.get() + i * length_;
      if (problem.is_missing(program_.arrays + i)) {
        std::fill_n(row, length_, RowProgram<T>::missing_weight(i));
      } else {
        const Problem weight = with_inputs(problem, program_.arrays + i, 1);
        move(Stage(weight, lineup(1)), 0, true, {0, 1, 0, length_}, row);
      }
    }
  }

  void run() const {
    const int64_t rows = problem_.sequences();
    const int threads = threads_for(rows * length_);
    const bool shares_rows = rows < 2 * threads && length_ > 2 * least_task_length();
    const auto run_range = [&](int64_t first, int64_t end) {
      run_batches(first, end, shares_rows, [&](DenseRow row) { run_row(row); });
    };
    if (shares_rows) return run_range(0, rows);
    const int64_t unit = round_up(ceil_div(least_task_length(), length_), batch_);
    with_allocating_tasks([&](const auto& work) { parallel_ranges(rows, unit, work); }, run_range);
  }

  SubtreeSums run_and_sum(const std::function<void*(int64_t)>& allocate) const {
    constexpr int kTasksPerThread = 8;
    constexpr int64_t kLeastRows = 16;
    const int64_t rows = problem_.sequences();
    const int64_t each =
        max(floor_pow2(rows / threads_for(rows * length_) / kTasksPerThread), kLeastRows);
    const int64_t subtrees = ceil_div(rows, each);
    const int64_t size = program_.sums * length_;
    auto* totals = static_cast<T*>(allocate(subtrees * size * sizeof(T)));
    with_allocating_tasks([&](const auto& work) { parallel_for(subtrees, work); },
                          [&](int64_t task) {
                            sum_subtree(task * each, min(rows, (task + 1) * each),
                                        totals + task * size);
                          });
    return {totals, subtrees, length_};
  }

 private:
  static Lineup lineup(int operands) {
    return {false, 0, operands, {dtype_of<T>, dtype_of<T>, dtype_of<T>}};
  }

  // As many rows as fit the stage. Longer ones go together only if they share their cache lines.
  int batch_size() const {
    constexpr int64_t kMostElements = 1 << 21;
    const int64_t together = min<int64_t>(stage_.together(), kMostElements / length_);
    return static_cast<int>(max<int64_t>(max(stage_.room() / length_, together), 1));
  }

  Memory allocate_rows(int64_t rows) const {
    return std::make_unique_for_overwrite<T[]>(static_cast<std::size_t>(rows * length_));
  }

  void run_row(const DenseRow& row) const {
    kPrograms<T>[static_cast<int>(problem_.function)](row);
  }

  // Between an operand's tile of whole rows, and dense rows.
  void move(const Stage& stage, int operand, bool reads, const Tile& tile, T* rows) const {
    Stage::Buffer buffer;
    stage.for_each_subtile(tile, stage.room(), [&](const Tile& part) {
      if (part.count == 1) {
        T* line = rows + (part.first - tile.first) * length_ + part.start;
        return stage.copy_line(operand, part, reinterpret_cast<char*>(line));
      }
      const Lines lines =
          (reads ? stage.read(operand, part, buffer) : stage.place_for(operand, part, buffer))
              .lines;
      for (int i = 0; i < part.count; ++i) {
        void* dense = rows + (part.first - tile.first + i) * length_ + part.start;
        void* line = lines.first + i * lines.stride;
        std::memcpy(reads ? dense : line, reads ? line : dense, part.length * sizeof(T));
      }
      if (!reads) stage.write(operand, part, buffer);
    });
  }

  template <class Visit>
  void run_batches(int64_t first, int64_t end, bool is_shared, const Visit& visit) const {
    const int output = program_.arrays;
    Stage::Buffer buffer;
    Memory copies;
    while (first < end) {
      const Tile batch = {first, static_cast<int>(min<int64_t>(batch_, end - first)), 0, length_};
      const Tile subtile = stage_.first_subtile(batch);
      // Rows that are too long for the stage are copied whole, and their results replace them.
      const bool fits = subtile.length == length_;
      const Tile& tile = fits ? subtile : batch;
      if (!fits && !copies) copies = allocate_rows(min(int64_t{batch_}, end - first) * output);
      Lines lines[3] = {};
      for (int i = 0; i < output; ++i) {
        T* copy = fits ? nullptr : copies.get() + i * tile.count * length_;
        if (!fits) move(stage_, i, true, tile, copy);
        lines[i] = fits ? stage_.read(i, tile, buffer).lines
                        : Lines{reinterpret_cast<char*>(copy), length_ * int64_t{sizeof(T)}};
      }
      lines[output] = fits ? stage_.place_for(output, tile, buffer).lines : lines[0];
      for (int k = 0; k < tile.count; ++k) {
        const auto line = [&](int i) { return lines[i].first + k * lines[i].stride; };
        DenseRow row{&problem_, first + k, {}, line(output), {}, is_shared};
        for (int i = 0; i < output; ++i) row.inputs[i] = line(i);
        for (int i = 0; i < program_.weights; ++i)
          row.inputs[output + i] = reinterpret_cast<char*>(weights_.get() + i * length_);
        visit(row);
      }
      fits ? stage_.write(output, tile, buffer) : move(stage_, output, false, tile, copies.get());
      first += tile.count;
    }
  }

  // The subtrees that wait for a right sibling are a stack, and a row's terms go on its top.
  void sum_subtree(int64_t first, int64_t end, T* total) const {
    const int64_t size = program_.sums * length_;
    const Memory stack = allocate_rows(program_.sums * (floor_log2(end - first) + 1));
    int depth = 0;
    const auto level = [&](int i) { return i == 0 ? total : stack.get() + (i - 1) * size; };
    run_batches(first, end, false, [&](DenseRow row) {
      for (int i = 0; i < program_.sums; ++i)
        row.terms[i] = reinterpret_cast<char*>(level(depth) + i * length_);
      run_row(row);
      const int closed = row.index + 1 == end ? depth : count_trailing_ones(row.index - first);
      for (int i = 0; i < closed; ++i, --depth) {
        vectorized([earlier = level(depth - 1), later = level(depth), size] {
          for (int64_t k = 0; k < size; ++k) earlier[k] += later[k];
        });
      }
      ++depth;
    });
  }

  const RowProblem& problem_;
  const RowProgramFacts program_;
  const int64_t length_ = problem_.length();
  const Problem arrays_;
  const Stage stage_;
  const int batch_;
  const Memory weights_;
};

template <class T>
SubtreeSums run_in(const RowProblem& problem, const std::function<void*(int64_t)>& allocate) {
  const RowRunner<T> runner(problem);
  if (problem.program().sums > 0) return runner.run_and_sum(allocate);
  runner.run();
  return {};
}

}  // namespace

SubtreeSums run_rows(const RowProblem& problem, const std::function<void*(int64_t)>& allocate) {
  vector_loops();  // which may throw, as nothing in a task may
  return problem.working == DType::float64 ? run_in<double>(problem, allocate)
                                           : run_in<float>(problem, allocate);
}

}  // namespace monofold::detail::cpu
