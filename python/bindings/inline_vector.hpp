// A vector that never allocates, and whose elements never move. Small calls would feel either.
#pragma once

#include <memory>

namespace monofold::python {

// Its user sees to it that there is room.
template <class T, std::size_t Capacity>
class InlineVector {
 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): the union has no default
  ~InlineVector() { std::destroy_n(items_, size_); }
  InlineVector(const InlineVector&) = delete;
  InlineVector& operator=(const InlineVector&) = delete;

  // Builds the element in place, from what `make` returns.
  template <class Make>
  T& add(const Make& make) {
    T* item = new (items_ + size_) T(make());
    ++size_;
    return *item;
  }

  std::size_t size() const { return size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& operator[](std::size_t i) const { return items_[i]; }

 private:
  union {
    T items_[Capacity];
  };
  std::size_t size_ = 0;
};

}  // namespace monofold::python
