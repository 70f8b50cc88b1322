// Scans. Element i of the result has the bits of the reduction of elements 0 to i.
#pragma once

#include <monofold/device.hpp>
#include <monofold/op.hpp>
#include <monofold/view.hpp>

#include <memory>

namespace monofold {

// Scans a vector, whose elements are cast to the type of `out`. `out` may be `x` itself.
void cumsum(const Device& device, const InputView& x, int64_t axis, const OutputView& out);

inline void cumsum(const Device& device, const InputView& x, const OutputView& out) {
  cumsum(device, x, 0, out);
}

// Scans a vector that arrives in chunks. However it is cut, the bits are those of one call on the
// whole. The first chunk fixes the types and the device. Chunks may come on different streams, and
// are ordered among themselves. One thread at a time may use an Accumulator.
class Accumulator {
 public:
  explicit Accumulator(Op op);
  Accumulator(Accumulator&&) noexcept;
  Accumulator& operator=(Accumulator&&) noexcept;
  ~Accumulator();

  // Writes the chunk's part of the whole scan. If it throws, the chunk has not been counted.
  void scan(const Device& device, const InputView& chunk, const OutputView& out);

  // How many elements have been scanned.
  int64_t count() const { return count_; }

 private:
  struct Carry;

  Op op_;
  int64_t count_ = 0;
  std::unique_ptr<Carry> carry_;
};

}  // namespace monofold
