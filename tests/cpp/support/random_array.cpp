#include "support/random_array.hpp"

#include <cstring>
#include <numeric>

namespace monofold::test {
namespace {

int64_t bytes_in(DType dtype, const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{size_of(dtype)}, std::multiplies());
}

// Returns where the dense elements end.
unsigned char* exchange(const Strided& array, int axis, unsigned char* strided,
                        unsigned char* dense, bool writes) {
  const int size = size_of(array.dtype);
  const bool is_last = axis >= array.shape.size() - 1;
  const int64_t extent = array.shape.size() == 0 ? 1 : array.shape[axis];
  const int64_t stride = extent > 1 ? array.byte_strides[axis] : 0;
  for (int64_t i = 0; i < extent; ++i) {
    unsigned char* element = strided + i * stride;
    if (is_last) std::memcpy(writes ? element : dense, writes ? dense : element, size);
    dense = is_last ? dense + size : exchange(array, axis + 1, element, dense, writes);
  }
  return dense;
}

}  // namespace

Strided Strided::dense(DType dtype, const Dims& shape, Bytes elements) {
  return {dtype, shape, detail::dense_byte_strides(shape, dtype, detail::Order::row_major), 0,
          std::make_shared<Bytes>(std::move(elements))};
}

Strided Strided::random(Random& random, DType dtype, const Dims& shape) {
  Bytes elements(bytes_in(dtype, shape));
  const int part = size_of(dtype) / (is_complex(dtype) ? 2 : 1);
  const bool is_tame = dtype >= DType::float16 && !random.one_in(8);
  for (unsigned char *at = elements.data(), *end = at + elements.size(); at != end; at += part) {
    const uint64_t bits = random.bits() & (dtype == DType::boolean ? 1 : ~uint64_t{0});
    std::memcpy(at, &bits, part);
    if (is_tame) at[part - 1] = (at[part - 1] & 0x80) | 0x3f;
  }
  return dense(dtype, shape, std::move(elements));
}

Strided Strided::integers(DType dtype, const std::vector<int64_t>& values) {
  const std::size_t size = size_of(dtype);
  Bytes elements(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i)
    std::memcpy(&elements[i * size], &values[i], size);
  return dense(dtype, {values.size()}, std::move(elements));
}

Strided Strided::scrambled(Random& random, bool may_misalign) const {
  const int size = size_of(dtype);
  std::vector<int> fastest_first;
  const bool permutes = random.one_in(2);
  for (int axis = 0; axis < shape.size(); ++axis) {
    fastest_first.insert(fastest_first.begin() + (permutes ? random.below(axis + 1) : 0), axis);
  }
  Strided result = *this;
  result.offset = random.of({0, 0, size, may_misalign ? 1 : 0});
  int64_t end = result.offset + size;
  int64_t stride = size;
  for (const int axis : fastest_first) {
    const int64_t steps = std::max<int64_t>(shape[axis] - 1, 0);
    if (random.one_in(6)) stride += size;
    const bool reverses = random.one_in(6);
    result.byte_strides[axis] = reverses ? -stride : stride;
    if (reverses) result.offset += steps * stride;
    end += steps * stride;
    stride *= steps + 1;
  }
  result.memory = std::make_shared<Bytes>(end, 1);
  result.write(read());
  return result;
}

Bytes Strided::read() const {
  Bytes elements(bytes_in(dtype, shape));
  if (!elements.empty()) exchange(*this, 0, memory->data() + offset, elements.data(), false);
  return elements;
}

void Strided::write(const Bytes& elements) const {
  if (elements.empty()) return;
  exchange(*this, 0, memory->data() + offset, const_cast<unsigned char*>(elements.data()), true);
}

}  // namespace monofold::test
