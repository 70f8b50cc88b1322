// Arrays of any type in random layouts, each in memory that ends where its elements do.
#pragma once

#include <monofold/monofold.hpp>

#include <memory>
#include <random>
#include <vector>

namespace monofold::test {

using Bytes = std::vector<unsigned char>;

// The same on every platform, which the standard's distributions are not.
class Random {
 public:
  explicit Random(uint64_t seed) : generator_(seed) {}

  uint64_t bits() { return generator_(); }
  int64_t below(int64_t bound) { return static_cast<int64_t>(bits() % bound); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T of(std::initializer_list<T> choices) {
    return std::data(choices)[below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 generator_;
};

// A view of host bytes, which may be one that the library refuses.
struct Strided {
  DType dtype;
  Dims shape;
  Dims byte_strides;
  int64_t offset = 0;
  std::shared_ptr<Bytes> memory;

  static Strided dense(DType dtype, const Dims& shape, Bytes elements);
  // Mostly floats of one size, so that a sum stays finite and shows its order.
  static Strided random(Random& random, DType dtype, const Dims& shape);
  static Strided integers(DType dtype, const std::vector<int64_t>& values);

  // The same elements, with the axes in any order and direction, and gaps between them.
  Strided scrambled(Random& random, bool may_misalign) const;

  // In C order.
  Bytes read() const;
  void write(const Bytes& elements) const;
};

}  // namespace monofold::test
