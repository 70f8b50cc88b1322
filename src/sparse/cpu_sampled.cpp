#include <monofold/ops/vecdot.hpp>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "sparse/cpu.hpp"

namespace monofold::detail::cpu {
namespace {

template <class T>
T dot_of_pair(const SampledArrays& arrays, const char* x, const char* y) {
  constexpr int kRun = 8;
  const DotProduct<T> op;
  const auto element = [](const char* row, const SampledRows& rows, int64_t column) {
    T value;
    std::memcpy(&value, row + column * rows.array.column_stride, sizeof(value));
    return value;
  };
  return fold_in_turn<kMaxHeight, 1>(op, ceil_div(arrays.columns, kRun), [&](int64_t run) {
    const int64_t first = run * kRun;
    return fold_unrolled<kRun>(op, arrays.columns - first, [&](int i) {
      return op.lift({element(x, arrays.x, first + i), element(y, arrays.y, first + i)});
    });
  });
}

template <class T>
void sample(const SampledArrays& arrays) {
  constexpr int kLeastColumns = 4;
  const auto in_vectors = vector_loops(dtype_of<T>).products.dot_pairs;
  const bool has_vectors = in_vectors != nullptr && arrays.columns >= kLeastColumns &&
                           arrays.columns <= monofold_simd::kLongestRow &&
                           arrays.x.array.column_stride == sizeof(T) &&
                           arrays.y.array.column_stride == sizeof(T);
  const int64_t unit = ceil_div(least_task_length(), arrays.columns);
  parallel_ranges(arrays.pairs, unit, [&](int64_t first, int64_t end) {
    for (; first < end; first += kBlock) {
      const auto count = static_cast<int>(min<int64_t>(end - first, kBlock));
      const char* x[kBlock];
      const char* y[kBlock];
      T dots[kBlock];
      for (int i = 0; i < count; ++i) {
        x[i] = arrays.x.row(first + i);
        y[i] = arrays.y.row(first + i);
        if (!has_vectors) dots[i] = dot_of_pair<T>(arrays, x[i], y[i]);
      }
      if (has_vectors) in_vectors(x, y, count, static_cast<int>(arrays.columns), dots);
      for (int i = 0; i < count; ++i) {
        const T result = convert_result<T>(dots[i]);
        std::memcpy(arrays.out + (first + i) * arrays.out_stride, &result, sizeof(result));
      }
    }
  });
}

}  // namespace

void sampled_vecdot(const SampledArrays& arrays, DType dtype) {
  using Types = Tuple<float, double, Complex<float>, Complex<double>>;
  for_each_index<kFieldCount<Types>>([&]<int I>(Index<I>) {
    if (dtype == dtype_of<Field<I, Types>>) sample<Field<I, Types>>(arrays);
  });
}

}  // namespace monofold::detail::cpu
