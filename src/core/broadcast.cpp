#include "core/broadcast.hpp"

#include <monofold/error.hpp>

#include "core/checks.hpp"
#include "core/message.hpp"

namespace monofold::detail {
namespace {

bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }

// The size of the smallest float that NumPy lets stand for the type, or for each of its parts.
int float_size(DType dtype) {
  if (is_complex(dtype)) return size_of(dtype) / 2;
  return is_float(dtype) ? size_of(dtype) : std::min(2 * size_of(dtype), 8);
}

InputView with_vectors_along(const InputView& array, int64_t axis, int rank) {
  const int from = check_axis(axis, array.rank());
  const int to = check_axis(axis, rank);
  Dims shape;
  Dims strides;
  // The other axes keep their order, and are filled up in front.
  for (int i = 0, other = array.rank() - rank; i < rank; ++i) {
    if (i != to && other == from) ++other;
    const int source = i == to ? from : other++;
    shape.push_back(source < 0 ? 1 : array.shape()[source]);
    strides.push_back(source < 0 ? 0 : array.byte_strides()[source]);
  }
  return {array.data(), array.dtype(), shape, strides};
}

}  // namespace

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::boolean) return b;
  const int size = std::max(float_size(a), float_size(b));
  if (is_complex(b)) return size == 8 ? DType::complex128 : DType::complex64;
  if (is_float(b))
    return size == 8 ? DType::float64 : size == 4 || is_float(a) ? DType::float32 : b;
  if (is_unsigned(a) == is_unsigned(b)) return b;
  // a is signed, and b is not.
  if (size_of(a) > size_of(b)) return a;
  if (b == DType::uint64) return DType::float64;
  return b == DType::uint32 ? DType::int64 : b == DType::uint16 ? DType::int32 : DType::int16;
}

DType common_type(std::span<const InputView> inputs) {
  DType common = inputs[0].dtype();
  for (const InputView& input : inputs.subspan(1)) common = promote(common, input.dtype());
  return common;
}

Dims broadcast_shape(std::span<const InputView> inputs, std::span<const char* const> names) {
  Dims shape = std::ranges::max_element(inputs, {}, &InputView::rank)->shape();
  for (const InputView& input : inputs) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t own = input.shape()[axis];
      int64_t& extent = shape[shape.size() - input.rank() + axis];
      if (extent == 1) extent = own;
      if (own == 1 || own == extent) continue;
      std::string shapes;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        shapes += join(i > 0 ? " and " : "", names[i], " of shape ", inputs[i].shape());
      }
      throw ValueError(join(shapes, " do not broadcast together"));
    }
  }
  return shape;
}

bool broadcasts_to(const Dims& shape, const Dims& wanted) {
  bool fits = shape.size() <= wanted.size();
  for (int i = 1; fits && i <= shape.size(); ++i) {
    const int64_t extent = shape[shape.size() - i];
    fits = extent == 1 || extent == wanted[wanted.size() - i];
  }
  return fits;
}

void check_where(const InputView& where, const Dims& shape) {
  check_dtype("where", where, DType::boolean);
  if (!broadcasts_to(where.shape(), shape)) {
    throw ValueError(join("where has shape ", where.shape(),
                          ", which does not broadcast to that of x, ", shape));
  }
}

InputView broadcast_to(const InputView& array, const Dims& shape) {
  Dims strides;
  for (int axis = array.rank() - shape.size(); axis < array.rank(); ++axis) {
    strides.push_back(axis < 0 || array.shape()[axis] == 1 ? 0 : array.byte_strides()[axis]);
  }
  return {array.data(), array.dtype(), shape, strides};
}

std::vector<InputView> broadcast(std::span<const InputView> inputs,
                                 std::span<const char* const> names) {
  const Dims shape = broadcast_shape(inputs, names);
  std::vector<InputView> views;
  views.reserve(inputs.size());
  for (const InputView& input : inputs) views.push_back(broadcast_to(input, shape));
  return views;
}

std::array<InputView, 2> align_vectors(const InputView& x, const InputView& y, int64_t axis) {
  const int64_t x_length = x.shape()[check_axis(axis, x.rank())];
  const int64_t y_length = y.shape()[check_axis(axis, y.rank())];
  if (x_length != y_length) {
    throw ValueError(join("x of shape ", x.shape(), " and y of shape ", y.shape(),
                          " differ in length along axis ", axis));
  }
  const int rank = std::max(x.rank(), y.rank());
  return {with_vectors_along(x, axis, rank), with_vectors_along(y, axis, rank)};
}

}  // namespace monofold::detail
