#include "sparse/cpu.hpp"

#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/ops/parts/semiring.hpp>

#include "core/integers_of.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/prefetch.hpp"
#include "runtime/cpu/tuning.hpp"
#include "segments/cpu_lines.hpp"

namespace monofold::detail::cpu {
namespace {

template <class T>
T load(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

// A block's values in the type of its products: in place, or else in the buffer.
const void* read_values(const SparseProduct& product, const RowBlock& block, DType dtype,
                        void* buffer) {
  const int size = size_of(product.value_type);
  const char* values = static_cast<const char*>(product.arrays.values);
  char gathered[kLongBlock * sizeof(Complex<double>)];
  if (product.order == nullptr) {
    values += block.first_entry * size;
    if (product.value_type == dtype) return values;
  } else {
    const Integers order = integers_of(*product.order);
    for (int i = 0; i < block.entries(); ++i) {
      std::memcpy(gathered + i * size, values + order[block.first_entry + i] * size,
                  static_cast<std::size_t>(size));
    }
    values = gathered;
  }
  find_copy(product.value_type, dtype)(values, size, static_cast<char*>(buffer), size_of(dtype),
                                       block.entries());
  return buffer;
}

// Folding a block's products prefetches values, so that memory is kept busy meanwhile.
int64_t distance_to_later_values(const SparseProduct& product, const RowBlock& block,
                                 const void* products) {
  const int64_t first =
      product.order == nullptr ? block.first_entry * size_of(product.value_type) : 0;
  return reinterpret_cast<int64_t>(product.arrays.values) + first + monofold_simd::kFoldAheadBytes -
         reinterpret_cast<int64_t>(products);
}

template <template <class> class Ring, class X>
class Multiplication {
  using T = Summed<X>;

 public:
  static void run(const SparseProduct& product, const Rows& rows) {
    Problem problem{};
    problem.op = kFactsOf<Ring<T>>;
    RowFolder folder(rows, product.arrays.columns, problem, kLoops, kLongBlock,
                     [&](const RowBlock& block, int64_t column, void* sums) {
                       sum_block(product, rows.entries(), problem, block, column, sums);
                     });
    const auto store_rows = [&](int64_t first_row, int count, int64_t column, const void* sums) {
      write(product, first_row, column, product.arrays.y.row_stride, count, sums);
    };
    if (!product.has_many_columns) return folder.fold(store_rows);
    folder.fold_strips(
        [&](const RowBlock& block, int64_t first, int64_t end, char* nodes) {
          sum_strip(product, rows.entries(), problem, block, first, end, nodes);
        },
        store_rows);
  }

 private:
  static constexpr const BlockLoops& kLoops = BlockLoopsOf<Ring<T>>::kLoops;

  static void sum_strip(const SparseProduct& product, int64_t entry_count, const Problem& problem,
                        const RowBlock& block, int64_t first, int64_t end, char* nodes) {
    const ProductArrays& arrays = product.arrays;
    alignas(64) T buffer[kLongBlock];
    const auto* values = static_cast<const T*>(read_values(product, block, dtype_of<T>, buffer));
    const auto* indices = static_cast<const uint32_t*>(arrays.indices) + block.first_entry;
    const auto last = static_cast<uint32_t>(arrays.last_index);
    const auto store_line = [&](int row, int64_t column, int count, const void* sums) {
      if (nodes != nullptr) {
        std::memcpy(nodes + (column - first) * sizeof(T), sums, count * sizeof(T));
      } else {
        write(product, block.first_row + row, column, arrays.y.column_stride, count, sums);
      }
    };
    const auto sum_lines = vector_loops(dtype_of<T>).products.sum_lines;
    if (!kSame<Ring<X>, PlusTimes<T>> || sum_lines == nullptr) {
      const auto lift = [&](int i, int64_t column, int count, void* products) {
        const char* x =
            arrays.x.data + min(indices[i], last) * arrays.x.row_stride + column * sizeof(X);
        const T value = values[i];
        for (int j = 0; j < count; ++j)
          static_cast<T*>(products)[j] =
              Ring<T>::times(value, convert<T>(load<X>(x + j * sizeof(X))));
      };
      return fold_lines(problem, kLoops, block, first, end, lift, store_line);
    }

    monofold_simd::LineSums work = {.x = arrays.x.data + first * sizeof(T),
                                    .stride = arrays.x.row_stride,
                                    .indices = indices,
                                    .last_index = last,
                                    .values = values,
                                    .readable = entry_count - block.first_entry,
                                    .bounds = block.bounds,
                                    .rows = block.rows,
                                    .width = static_cast<int>(end - first),
                                    .sums = arrays.y.data + block.first_row * arrays.y.row_stride +
                                            first * arrays.y.column_stride,
                                    .sums_stride = arrays.y.row_stride};
    if (nodes == nullptr && arrays.y.column_stride == sizeof(T) && arrays.alpha.real == 1 &&
        !arrays.reads_y)
      return sum_lines(work);
    alignas(64) T sums[kBlock];
    work.sums = reinterpret_cast<char*>(sums);
    work.rows = 1;
    for (int row = 0; row < block.rows; ++row, ++work.bounds) {
      sum_lines(work);
      store_line(row, first, work.width, sums);
    }
  }

  static void sum_block(const SparseProduct& product, int64_t entry_count, const Problem& problem,
                        const RowBlock& block, int64_t column, void* sums) {
    const ProductArrays& arrays = product.arrays;
    alignas(64) T products[kLongBlock];
    const auto* values = static_cast<const T*>(read_values(product, block, dtype_of<T>, products));
    const char* x = arrays.x.data + column * arrays.x.column_stride;
    const auto& in_vectors = vector_loops(dtype_of<T>).products;
    if (size_of(product.index_type) == 8) {
      multiply<uint64_t>(arrays, block, values, x, products);
    } else if (kSame<Ring<X>, PlusTimes<T>> && in_vectors.multiply != nullptr &&
               arrays.x.row_stride == sizeof(T)) {
      const int64_t left = entry_count - block.first_entry - block.entries();
      const monofold_simd::Entries entries = {
          .values = values,
          .indices = static_cast<const uint32_t*>(arrays.indices) + block.first_entry,
          .count = block.entries(),
          .x = x,
          .last_index = static_cast<uint32_t>(arrays.last_index),
          .goes_on = values != products && left >= monofold_simd::kMaxLanes,
          .gathers = cpu_tuning().gathers && arrays.last_index <= INT32_MAX};
      if (in_vectors.sum_rows(entries, block.bounds, block.rows, sums)) return;
      in_vectors.multiply(entries, products);
    } else {
      multiply<uint32_t>(arrays, block, values, x, products);
    }

    const auto fold_in_vectors = vector_loops(kLoops.form).fold_ragged;
    if (fold_in_vectors == nullptr)
      return kLoops.fold(problem, products, block.bounds, block.rows, sums);
    fold_in_vectors({products, block.bounds, block.rows, kLoops.form.smallest,
                     distance_to_later_values(product, block, products)},
                    sums);
  }

  template <class Index>
  static void multiply(const ProductArrays& arrays, const RowBlock& block, const T* values,
                       const char* x, T* products) {
    const Index* indices = static_cast<const Index*>(arrays.indices) + block.first_entry;
    const auto last = static_cast<Index>(arrays.last_index);
    const int64_t stride = arrays.x.row_stride;
    for (int i = 0, count = block.entries(); i < count; ++i) {
      const X factor = load<X>(x + static_cast<int64_t>(min(indices[i], last)) * stride);
      products[i] = Ring<T>::times(values[i], convert<T>(factor));
    }
  }

  // So many results, which lie `step` bytes apart.
  static void write(const SparseProduct& product, int64_t row, int64_t column, int64_t step,
                    int count, const void* sums) {
    const DenseColumns& y = product.arrays.y;
    (product.y_type == dtype_of<X> ? store<X> : store<T>)(product.arrays,
                                                          y.data + row * y.row_stride +
                                                              column * y.column_stride,
                                                          step, count, static_cast<const T*>(sums));
  }

  template <class Y>
  static void store(const ProductArrays& given, char* y, int64_t step, int count, const T* sums) {
    const ProductArrays arrays = given;  // which no store can alias
    prefetch_later_results(y, step, count);
    const auto loop = [&](int64_t stride) {
      for (int i = 0; i < count; ++i) {
        char* address = y + i * stride;
        const Y result =
            convert_result<Y>(arrays.scale(sums[i], [&] { return convert<T>(load<Y>(address)); }));
        std::memcpy(address, &result, sizeof(result));
      }
    };
    // A constant stride lets the compiler vectorise.
    kSame<Y, Real<T>>&& step == sizeof(Y) ? loop(sizeof(Y)) : loop(step);
  }
};

}  // namespace

void multiply(const SparseProduct& product, const Rows& rows) {
  for_each_index<kDTypeCount>([&]<int I>(Index<I>) {
    using X = Field<I, ElementTypes>;
    if (product.x_type != dtype_of<X>) return;
    if constexpr (kIsFloat<X>) {
      if (product.semiring == Semiring::min_plus)
        return Multiplication<MinPlus, X>::run(product, rows);
      if (product.semiring == Semiring::max_times)
        return Multiplication<MaxTimes, X>::run(product, rows);
    }
    Multiplication<PlusTimes, X>::run(product, rows);
  });
}

}  // namespace monofold::detail::cpu
