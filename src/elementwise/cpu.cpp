// Each function has one loop, over dense blocks. An array that is not dense passes through a
// buffer.
#include "elementwise/cpu.hpp"

#include <monofold/detail/elementwise/functions.hpp>

#include <array>
#include <cstring>
#include <utility>

#include "runtime/cpu/ranges.hpp"

namespace monofold::detail::cpu {
namespace {

constexpr int kBlockLength = 512;
// A row of this length is worth ending a block for.
constexpr int kLongRow = 32;

using Buffer = std::array<char, kBlockLength * sizeof(Complex<double>)>;
// Of the inputs, and then the output.
using Blocks = std::array<char*, 3>;
using Loop = void (*)(const Problem& problem, Blocks blocks, int count);

template <int Function, class T>
void apply_to_block(const Problem& /*problem*/, Blocks blocks, int count) {
  constexpr int kInputs = kArityOf<Function>;
  for (int64_t k = 0; k < count; ++k) {
    Array<T, kInputs> x;
    for (int i = 0; i < kInputs; ++i) std::memcpy(&x[i], blocks[i] + k * sizeof(T), sizeof(T));
    const auto result = apply_function<Function>(x);
    std::memcpy(blocks[kInputs] + k * sizeof(result), &result, sizeof(result));
  }
}

// Gives what cast_element does, by a chain of the conversions that the library has anyway.
void cast_block(const Problem& problem, Blocks blocks, int count) {
  DType type = problem.stored[0];
  const DType to = problem.stored[1];
  const char* values = blocks[0];
  if (type == to && to != DType::boolean) {
    std::memmove(blocks[1], values, static_cast<std::size_t>(count) * size_of(to));
    return;
  }
  const auto convert_to = [&](DType next, char* target) {
    find_copy(type, next)(values, size_of(type), target, size_of(next), count);
    type = next;
    values = target;
  };
  const auto is_half = [](DType dtype) { return is_float(dtype) && size_of(dtype) == 2; };
  alignas(64) Buffer floats;
  alignas(64) Buffer parts;
  if (is_half(type) || (is_half(to) && type != DType::float32)) {
    convert_to(DType::float32, floats.data());
  }
  if (is_complex(to) && !is_complex(type)) {
    convert_to(to == DType::complex64 ? DType::float32 : DType::float64, parts.data());
  }
  convert_to(to, blocks[1]);
}

template <class T, int... Functions>
constexpr auto loops_on(std::integer_sequence<int, Functions...> /*functions*/) {
  return std::array<Loop, kCast + 1>{&apply_to_block<Functions, T>..., &cast_block};
}

template <class T>
constexpr auto kLoopsOn = loops_on<T>(std::make_integer_sequence<int, kCast>{});

// Between a buffer and elements [first, first + count) of an operand. No NaN changes.
void copy_block(const Problem& problem, int operand, int64_t first, int count, char* buffer) {
  const Layout& layout = problem.arrays.layout;
  const Operand& array = problem.arrays.operands[operand];
  const int size = problem.element_size(operand);
  const DType word = size == 1   ? DType::uint8
                     : size == 2 ? DType::uint16
                     : size == 4 ? DType::uint32
                                 : DType::uint64;
  const Copy copy = find_copy(word, word);
  int64_t room = layout.kept.extents[0] - first % layout.kept.extents[0];
  for (int done = 0; done < count; room = layout.kept.extents[0]) {
    const auto stretch = static_cast<int>(min<int64_t>(room, count - done));
    char* elements = array.sequence(layout, first + done);
    char* dense = buffer + int64_t{done} * size;
    for (int at = 0; at < size; at += size_of(word)) {
      if (operand < problem.op.inputs) {
        copy(elements + at, array.kept_strides[0], dense + at, size, stretch);
      } else {
        copy(dense + at, size, elements + at, array.kept_strides[0], stretch);
      }
    }
    done += stretch;
  }
}

// How many elements lie side by side, from the start of a row.
int64_t dense_length(const Problem& problem, int operand) {
  const Extents& axes = problem.arrays.layout.kept;
  const int64_t* strides = problem.arrays.operands[operand].kept_strides;
  int64_t length = 1;
  for (int i = 0; i < axes.rank && strides[i] == length * problem.element_size(operand); ++i) {
    length *= axes.extents[i];
  }
  return length;
}

void map_range(const Problem& problem, Loop loop, int64_t first, int64_t end) {
  const Layout& layout = problem.arrays.layout;
  const int64_t row = layout.kept.extents[0];
  const int out = problem.op.inputs;
  int64_t dense[3];
  for (int i = 0; i <= out; ++i) dense[i] = dense_length(problem, i);
  alignas(64) Buffer buffers[3];
  while (first < end) {
    const int64_t room = row < kLongRow ? end - first : min(end - first, row - first % row);
    const auto count = static_cast<int>(min<int64_t>(room, kBlockLength));
    Blocks blocks{};
    for (int i = 0; i <= out; ++i) {
      const bool is_dense = first % dense[i] + count <= dense[i];
      blocks[i] = is_dense ? problem.arrays.operands[i].sequence(layout, first) : buffers[i].data();
      if (!is_dense && i < out) copy_block(problem, i, first, count, blocks[i]);
    }
    loop(problem, blocks, count);
    if (blocks[out] == buffers[out].data()) copy_block(problem, out, first, count, blocks[out]);
    first += count;
  }
}

}  // namespace

void elementwise(int function, const Problem& problem) {
  const Loop loop =
      (problem.stored[0] == DType::float32 ? kLoopsOn<float> : kLoopsOn<double>)[function];
  parallel_ranges(problem.sequences(), least_task_length(),
                  [&](int64_t first, int64_t end) { map_range(problem, loop, first, end); });
}

}  // namespace monofold::detail::cpu
