// Each function has one loop, over dense blocks of its working type, which a stage presents.
#include "elementwise/cpu.hpp"

#include <monofold/core/any_type.hpp>
#include <monofold/detail/elementwise/functions.hpp>

#include <array>
#include <cstring>
#include <utility>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/stage.hpp"
#include "softmax/form.hpp"

namespace monofold::detail::cpu {
namespace {

constexpr int kBlockLength = 2048;

using Buffer = std::array<char, kBlockLength * sizeof(Complex<double>)>;
// Of the inputs, and then the output.
using Blocks = std::array<char*, kMaxInputs + 1>;
using Loop = void (*)(const Problem& problem, const Blocks& blocks, int count);

template <int Function, class T>
void apply_to_block(const Problem& /*problem*/, const Blocks& blocks, int count) {
  constexpr int kInputs = kArityOf<Function>;
  vectorized([blocks, count] {
  // The output is an input, or apart from it.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t k = 0; k < count; ++k) {
      Array<T, kInputs> x;
      for_each_index<kInputs>(
          [&]<int I>(Index<I>) { x[I] = load_element<T>(blocks[I] + k * sizeof(T)); });
      const auto result = apply_function<Function>(x);
      store_element(blocks[kInputs] + k * sizeof(result), result);
    }
  });
}

// Gives what cast_element does, by a chain of the conversions that the library has anyway.
void cast_block(const Problem& problem, const Blocks& blocks, int count) {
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

}  // namespace

void elementwise(int function, const Problem& problem) {
  vector_loops();  // which may throw, as nothing in a task may
  const int out = problem.op.inputs;
  Lineup lineup{true, 0, out + 1};
  for (int i = 0; i <= out; ++i) {
    const DType stored = problem.stored[i];
    lineup.types[i] = function != kCast && is_float(stored) ? working_type(stored) : stored;
  }
  const Stage stage(problem, lineup);
  const Loop loop =
      (lineup.types[0] == DType::float32 ? kLoopsOn<float> : kLoopsOn<double>)[function];
  parallel_ranges(problem.sequences(), least_task_length(), [&](int64_t first, int64_t end) {
    Stage::Buffer buffer;
    while (first < end) {
      const auto most = static_cast<int>(min<int64_t>(end - first, kBlockLength));
      const Tile tile = stage.first_subtile({first, most, 0, 1});
      Blocks blocks{};
      for (int i = 0; i < out; ++i) blocks[i] = stage.read(i, tile, buffer).lines.first;
      blocks[out] = stage.place_for(out, tile, buffer).lines.first;
      loop(problem, blocks, tile.count);
      stage.write(out, tile, buffer);
      first += tile.count;
    }
  });
}

}  // namespace monofold::detail::cpu
