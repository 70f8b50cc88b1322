// Reductions and scans of data that comes in chunks, with the bits of one call on the whole.
#pragma once

#include <monofold/device.hpp>
#include <monofold/op.hpp>
#include <monofold/view.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace monofold {
namespace detail {
class Accumulation;
}

// Sums up the range [offset, offset + count) of axis 0. The first chunk fixes the types and the
// other axes. Chunks may come on any devices and streams, and are ordered among themselves. A call
// that is refused changes nothing. One thread at a time may use an Accumulator.
class Accumulator {
 public:
  // `dtype` is the type that a sum and its like are taken in, and that their outputs have.
  explicit Accumulator(std::span<const Op> ops, int64_t offset = 0,
                       std::optional<DType> dtype = {});
  explicit Accumulator(Op op, int64_t offset = 0, std::optional<DType> dtype = {})
      : Accumulator(std::span(&op, 1), offset, dtype) {}
  // For accumulator(), in operator.hpp.
  Accumulator(const detail::Builtin& adopted, std::shared_ptr<const void> members, const char* name,
              int64_t offset);

  Accumulator(const Accumulator& other);
  Accumulator& operator=(const Accumulator& other);
  // What has been moved from can only be assigned to, or destroyed.
  Accumulator(Accumulator&& other) noexcept;
  Accumulator& operator=(Accumulator&& other) noexcept;
  ~Accumulator();

  int64_t offset() const;
  int64_t count() const;

  // Takes in the chunk that follows. Several arrays are broadcast together.
  void update(const Device& device, std::span<const InputView> chunk);
  void update(const Device& device, const InputView& chunk) { update(device, {&chunk, 1}); }

  // The same, and writes the chunk's part of the whole scan. The range must start at 0.
  void scan(const Device& device, std::span<const InputView> chunk,
            std::span<const OutputView> outputs, bool exclusive = false);
  void scan(const Device& device, const InputView& chunk, const OutputView& out,
            bool exclusive = false) {
    scan(device, {&chunk, 1}, {&out, 1}, exclusive);
  }

  // Takes in the range that follows, on the device where the last work was.
  void merge(const Accumulator& later);

  // Writes the reduction of the range, which must start at 0. More chunks may follow.
  void result(const Device& device, std::span<const OutputView> outputs);
  void result(const Device& device, const OutputView& out) { result(device, {&out, 1}); }

  // Bytes that any later version reads. It waits for the GPU.
  std::string save() const;
  // Only for built-in operators.
  static Accumulator load(std::string_view saved);
  // Becomes what was saved, which must have had the same operators and dtype.
  void restore(std::string_view saved);
  // Whether it was loaded from states of formulas that have changed since. Its results may then
  // differ from those of one call on the whole.
  bool may_differ() const;

 private:
  std::vector<Op> ops_;
  std::shared_ptr<const void> members_;  // of an operator of the user's
  std::unique_ptr<detail::Accumulation> state_;
};

}  // namespace monofold
