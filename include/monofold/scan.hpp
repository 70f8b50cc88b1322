// Scans. Element i of the result has the bits of the reduction of elements 0 to i.
#pragma once

#include <monofold/device.hpp>
#include <monofold/number.hpp>
#include <monofold/op.hpp>
#include <monofold/view.hpp>

#include <optional>
#include <span>

namespace monofold {

struct ScanOptions {
  // Element i leaves out element i of the input, so the first is the result of no elements.
  bool exclusive = false;
  // The scan starts from the axis's end.
  bool reverse = false;
  // As `exclusive`, but the outputs have one more element along the axis, for the total.
  bool include_initial = false;
};

// Scans with built-in operators, all in one pass over the inputs, which are broadcast together. The
// outputs are as for reduce(), but keep the axis. One operator's output may be one of its inputs.
void scan(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
          int64_t axis, std::span<const OutputView> outputs, const ScanOptions& options = {});

inline void scan(const Device& device, Op op, const InputView& x, int64_t axis,
                 const OutputView& out, const ScanOptions& options = {}) {
  scan(device, std::span(&op, 1), {&x, 1}, axis, {&out, 1}, options);
}

namespace detail {

// Throws unless the shape is a vector's.
int64_t only_axis(const Dims& shape);

struct ScanFunction {
  const char* name;

  void operator()(const Device& device, const InputView& x, int64_t axis, const OutputView& out,
                  const ScanOptions& options = {}) const {
    scan(device, name, x, axis, out, options);
  }

  void operator()(const Device& device, const InputView& x, const OutputView& out,
                  const ScanOptions& options = {}) const {
    scan(device, name, x, only_axis(x.shape()), out, options);
  }
};

}  // namespace detail

// cumsum(device, x, axis, out, {.exclusive = true}). The options may be left out, and so may a
// vector's axis. Types are those of sum, prod, logsumexp, min and max.
inline constexpr detail::ScanFunction cumsum{"sum"};
inline constexpr detail::ScanFunction nancumsum{"nansum"};
inline constexpr detail::ScanFunction cumprod{"prod"};
inline constexpr detail::ScanFunction logcumsumexp{"logsumexp"};
inline constexpr detail::ScanFunction cumulative_min{"min"};
inline constexpr detail::ScanFunction cumulative_max{"max"};

// An array on the call's device, or one number.
class ArrayOrNumber {
 public:
  ArrayOrNumber(const InputView& array) : array_(array) {}
  template <class T>
  ArrayOrNumber(const View<T>& array) : array_(array) {}
  template <detail::Viewable Array>
  ArrayOrNumber(const Array& array) : array_(array) {}
  template <std::convertible_to<Number> T>
  ArrayOrNumber(const T& number) : number_(number) {}

  bool is_number() const { return !array_; }
  // A number's view has no axes, and points into this object.
  InputView view() const { return array_ ? *array_ : number_.view(); }

 private:
  std::optional<InputView> array_;
  Number number_ = 0;
};

// h[i] = a[i] * h[i - 1] + b[i], with `a` and `b` broadcast together. `b` is cast to the type of
// `out`, and `a` only if that is an integer type. `initial` is h[-1], and is broadcast to the shape
// without the axis. With none, h[0] is b[0].
void linear_recurrence(const Device& device, const ArrayOrNumber& a, const InputView& b,
                       int64_t axis, const OutputView& out,
                       const std::optional<ArrayOrNumber>& initial = {},
                       const ScanOptions& options = {});

}  // namespace monofold
