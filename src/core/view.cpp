#include <monofold/error.hpp>
#include <monofold/view.hpp>

#include "core/message.hpp"

namespace monofold {
namespace {

using detail::join;

// Far more than any memory holds, and small enough that plans can multiply it by a tile's size.
constexpr int64_t kLargestSize = int64_t{1} << 56;

bool fits(int64_t a, int64_t b) {
  int64_t product = 0;
  return !__builtin_mul_overflow(a, b, &product) && product <= kLargestSize &&
         product >= -kLargestSize;
}

int64_t checked_product(int64_t a, int64_t b) {
  if (!fits(a, b)) throw ValueError("the array's shape or strides are too large");
  return a * b;
}

}  // namespace

void Dims::throw_too_many() { throw ValueError(join("an array has at most ", kCapacity, " axes")); }

InputView::InputView(const void* data, DType dtype, const Dims& shape, const Dims& byte_strides)
    : data_(data),
      lowest_(static_cast<const char*>(data)),
      end_(lowest_),
      dtype_(dtype),
      shape_(shape),
      byte_strides_(byte_strides) {
  if (static_cast<int>(dtype) >= detail::kDTypeCount) throw TypeError("dtype is not a DType");
  if (shape.size() != byte_strides.size()) {
    throw ValueError(join("shape ", shape, " and strides ", byte_strides, " differ in length"));
  }
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw ValueError(join("shape ", shape, " has a negative extent"));
    empty = empty || extent == 0;
    if (extent > 0) size_ = checked_product(size_, extent);
  }
  // A stride that is never taken may be anything, but plans still compute with it.
  for (int axis = 0; axis < shape.size(); ++axis) {
    const bool is_taken = !empty && shape[axis] > 1;
    if (!is_taken && !fits(shape[axis] + 1, byte_strides[axis])) byte_strides_[axis] = 0;
  }
  if (empty) {
    size_ = 0;
    return;
  }
  if (data == nullptr) throw ValueError(join("the array of shape ", shape, " has a null pointer"));
  int64_t below = 0;
  int64_t above = size_of(dtype);
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int64_t reach = checked_product(shape[axis] - 1, byte_strides[axis]);
    (reach < 0 ? below : above) += reach;
  }
  if (static_cast<std::uintptr_t>(-below) >= reinterpret_cast<std::uintptr_t>(data)) {
    throw ValueError(join("strides ", byte_strides, " lead below address 0"));
  }
  lowest_ += below;
  end_ += above;
}

namespace detail {

Dims dense_byte_strides(const Dims& shape, DType dtype, Order order) {
  Dims strides = shape;
  int64_t stride = size_of(dtype);
  for (int i = 0; i < shape.size(); ++i) {
    const int axis = order == Order::column_major ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride = checked_product(stride, shape[axis]);
  }
  return strides;
}

void check_holds(const InputView& array, int64_t size) {
  if (array.size() != size)
    throw ValueError(join("shape is ", array.shape(), ", but the array has ", size, " elements"));
}

Dims to_byte_strides(const Dims& strides, DType dtype) {
  Dims bytes;
  for (const int64_t stride : strides) bytes.push_back(checked_product(stride, size_of(dtype)));
  return bytes;
}

}  // namespace detail
}  // namespace monofold
