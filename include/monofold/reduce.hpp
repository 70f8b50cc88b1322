// Reductions. An output has the input's shape with the reduced axes dropped, or kept with extent 1.
#pragma once

#include <monofold/device.hpp>
#include <monofold/op.hpp>
#include <monofold/ops/argmax_margin.hpp>
#include <monofold/ops/sum.hpp>
#include <monofold/view.hpp>

#include <span>

namespace monofold {

struct AllAxes {};
inline constexpr AllAxes all_axes;

// One axis, several as in {0, 2}, or all_axes. Negative ones count from the end.
class Axes {
 public:
  Axes(AllAxes /*all*/) {}
  Axes(const Dims& axes) : axes_(axes) {}
  template <std::integral First, std::integral... Rest>
  Axes(First first, Rest... rest) : axes_(Dims{first, rest...}) {}

  // Null for all axes.
  const Dims* listed() const { return axes_ ? &*axes_ : nullptr; }

 private:
  std::optional<Dims> axes_;
};

// Reduces with any built-in operator. There is one output for each of its results.
void reduce(const Device& device, Op op, const InputView& x, const Axes& axes,
            std::span<const OutputView> outputs);

inline void reduce(const Device& device, Op op, const InputView& x, const Axes& axes,
                   const OutputView& out) {
  reduce(device, op, x, axes, {&out, 1});
}

// The elements are cast to the type of `out` before they are added.
inline void sum(const Device& device, const InputView& x, const Axes& axes, const OutputView& out) {
  reduce(device, "sum", x, axes, out);
}

// `out` is int64. Over several axes, the index counts their elements in C order.
inline void argmax(const Device& device, const InputView& x, const Axes& axes,
                   const OutputView& out) {
  reduce(device, "argmax", x, axes, out);
}

inline void argmin(const Device& device, const InputView& x, const Axes& axes,
                   const OutputView& out) {
  reduce(device, "argmin", x, axes, out);
}

// The type of a margin between elements of type T.
template <class T>
using MarginOf = detail::Field<1, ops::argmax_margin::Result<detail::Canonical<T>>>;

// The index of the largest element, and its distance from the second largest.
inline void argmax_margin(const Device& device, const InputView& x, const Axes& axes,
                          const OutputView& index, const OutputView& margin) {
  const OutputView outputs[] = {index, margin};
  reduce(device, "argmax_margin", x, axes, outputs);
}

inline void argmin_margin(const Device& device, const InputView& x, const Axes& axes,
                          const OutputView& index, const OutputView& margin) {
  const OutputView outputs[] = {index, margin};
  reduce(device, "argmin_margin", x, axes, outputs);
}

namespace detail {

void reduce_to_host(const Device& device, Op op, const InputView& x, void* result, DType dtype);

template <class Result>
Result reduce_to_value(const Device& device, Op op, const InputView& x) {
  Result result{};
  reduce_to_host(device, op, x, &result, dtype_of<Result>);
  return result;
}

}  // namespace detail

// The type of a sum of elements of type T, unless the caller chooses another.
template <class T>
using SumOf = std::conditional_t<detail::kIsFloat<detail::Canonical<T>>, std::remove_cv_t<T>,
                                 ops::sum::Result<detail::Canonical<T>>>;

// With no output given, these reduce the whole array, wait, and return the value.

template <class T>
SumOf<T> sum(const Device& device, const View<T>& x) {
  return detail::reduce_to_value<SumOf<T>>(device, "sum", x);
}

inline int64_t argmax(const Device& device, const InputView& x) {
  return detail::reduce_to_value<int64_t>(device, "argmax", x);
}

inline int64_t argmin(const Device& device, const InputView& x) {
  return detail::reduce_to_value<int64_t>(device, "argmin", x);
}

}  // namespace monofold
