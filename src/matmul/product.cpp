#include "matmul/product.hpp"

#include "core/broadcast.hpp"
#include "core/message.hpp"
#include "matmul/cpu.hpp"
#include "matmul/cuda.hpp"

namespace monofold::detail {
namespace {

Matrices matrices_of(const InputView& array, bool has_columns) {
  const int64_t* last_two = array.byte_strides().end() - 2;
  return {static_cast<char*>(const_cast<void*>(array.data())),
          last_two[has_columns ? 1 : 0],
          last_two[has_columns ? 0 : 1],
          {},
          array.dtype()};
}

// The transposed product has the same bits.
void transpose(Product& product) {
  std::swap(product.rows, product.columns);
  std::swap(product.a, product.b);
  std::swap(product.out.line_stride, product.out.step_stride);
}

// Matrices that share `b` become one, if their rows lie evenly.
bool take_as_rows(Product& product, int64_t extent, const int64_t (&strides)[3]) {
  const bool are_even = strides[0] == product.rows * product.a.line_stride &&
                        strides[2] == product.rows * product.out.line_stride;
  if (product.batch.rank > 0 || strides[1] != 0 || (product.rows > 1 && !are_even)) return false;
  if (product.rows == 1) product.a.line_stride = strides[0], product.out.line_stride = strides[2];
  product.rows *= extent;
  return true;
}

// False if there is no room for another axis.
bool take_in_batch(Product& product, int64_t extent, const int64_t (&strides)[3]) {
  Extents& batch = product.batch;
  Matrices* const arrays[] = {&product.a, &product.b, &product.out};
  const int last = batch.rank - 1;
  bool continues = last >= 0;
  for (int i = 0; continues && i < 3; ++i) {
    continues = strides[i] == arrays[i]->batch_strides[last] * batch.extents[last];
  }
  if (!continues && batch.rank == kMaxAxes) return false;
  batch.count *= extent;
  if (continues) {
    batch.extents[last] *= extent;
    return true;
  }
  for (int i = 0; i < 3; ++i) arrays[i]->batch_strides[batch.rank] = strides[i];
  batch.extents[batch.rank++] = extent;
  return true;
}

// The product has the axes after this one.
void add_axes(const Target& target, Product product, const InputView* const (&arrays)[3],
              int axis) {
  for (; axis >= 0; --axis) {
    const int64_t extent = arrays[2]->shape()[axis];
    const int64_t strides[] = {arrays[0]->byte_strides()[axis], arrays[1]->byte_strides()[axis],
                               arrays[2]->byte_strides()[axis]};
    if (extent == 1 || take_as_rows(product, extent, strides) ||
        take_in_batch(product, extent, strides)) {
      continue;
    }
    // Kernels walk only a few axes, so this loop takes the next.
    for (int64_t i = 0; i < extent; ++i) {
      add_axes(target, product, arrays, axis - 1);
      product.a.data += strides[0], product.b.data += strides[1], product.out.data += strides[2];
      if (product.windows != nullptr) product.windows += product.batch.count * product.rows;
    }
    return;
  }
  if (product.batch.rank == 0) product.batch = {1, 1, {1}};
  // Kernels have many columns side by side.
  constexpr int kFewColumns = 16;
  if (product.columns <= kFewColumns && product.columns < product.rows &&
      product.windows == nullptr) {
    transpose(product);
  }
  target.queue() != nullptr ? gpu::multiply(target, product) : cpu::multiply(product);
}

}  // namespace

void multiply_stacks(const Target& target, const InputView& a, const InputView& b,
                     const OutputView& out, const Window* windows) {
  if (out.size() == 0) return;
  const int rank = out.rank();
  add_axes(target,
           {{1, 0, {}},
            out.shape()[rank - 2],
            out.shape()[rank - 1],
            a.shape()[rank - 1],
            matrices_of(a, false),
            matrices_of(b, true),
            matrices_of(out, false),
            windows},
           {&a, &b, &out}, rank - 3);
}

Dims batch_shape(std::span<const InputView> arrays, std::span<const char* const> names) {
  std::vector<InputView> stacks;
  for (const InputView& array : arrays) {
    const auto first = [&](const Dims& all) { return Dims(std::span(all.begin(), all.end() - 2)); };
    stacks.emplace_back(&stacks, array.dtype(), first(array.shape()), first(array.byte_strides()));
  }
  return broadcast_shape(stacks, names);
}

Dims with_matrix(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

void check_factor(std::string_view name, const InputView& array) {
  if (!is_float(array.dtype())) {
    throw TypeError(
        join(name, " has dtype ", array.dtype(), ", but must have a real floating type"));
  }
}

}  // namespace monofold::detail
