// Reductions. An output has the input's shape with the reduced axes dropped, or kept with extent 1.
#pragma once

#include <monofold/axes.hpp>
#include <monofold/device.hpp>
#include <monofold/number.hpp>
#include <monofold/op.hpp>
#include <monofold/ops/argmax_margin.hpp>
#include <monofold/ops/sum.hpp>
#include <monofold/view.hpp>

#include <array>
#include <optional>
#include <span>

namespace monofold {

struct ReduceOptions {
  // Bools that broadcast to the inputs' shape. An element where it is false keeps its place in the
  // tree, but is absent. A sequence with none gives what an empty segment does.
  std::optional<InputView> where = {};
  // For sums, products and extremes. It is combined last, as the left operand.
  std::optional<Number> initial = {};
};

// Reduces with built-in operators, all in one pass over the inputs, which are broadcast together.
// The outputs are the first operator's, then the next one's: at most 8 in all.
void reduce(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
            const Axes& axis, std::span<const OutputView> outputs,
            const ReduceOptions& options = {});

// reduce(device, {"min", "max"}, x, axis, {lowest, highest});
inline void reduce(const Device& device, std::initializer_list<Op> ops, const InputView& x,
                   const Axes& axis, std::initializer_list<OutputView> outputs,
                   const ReduceOptions& options = {}) {
  reduce(device, std::span(ops), {&x, 1}, axis, std::span(outputs), options);
}

inline void reduce(const Device& device, Op op, const InputView& x, const Axes& axis,
                   std::span<const OutputView> outputs, const ReduceOptions& options = {}) {
  reduce(device, std::span(&op, 1), {&x, 1}, axis, outputs, options);
}

inline void reduce(const Device& device, Op op, const InputView& x, const Axes& axis,
                   const OutputView& out, const ReduceOptions& options = {}) {
  reduce(device, op, x, axis, {&out, 1}, options);
}

namespace detail {

// Reduces whole arrays into results in host memory, and waits.
void reduce_to_host(const Device& device, Op op, std::span<const InputView> inputs,
                    std::span<const OutputView> results, const ReduceOptions& options = {});

template <class Result>
Result reduced(const Device& device, Op op, std::initializer_list<InputView> inputs,
               const ReduceOptions& options = {}) {
  Result result{};
  const OutputView out = view(&result, {});
  reduce_to_host(device, op, inputs, {&out, 1}, options);
  return result;
}

// A function that reduces with one operator. For elements of type T, it gives a ResultOf<T>.
template <template <class> class ResultOf>
struct Reducer {
  const char* name;

  void operator()(const Device& device, const InputView& x, const Axes& axis, const OutputView& out,
                  const ReduceOptions& options = {}) const {
    reduce(device, name, x, axis, out, options);
  }

  template <TypedArray X>
  auto operator()(const Device& device, const X& x, const ReduceOptions& options = {}) const {
    return reduced<ResultOf<ElementOf<X>>>(device, name, {x}, options);
  }
};

// The same, for an operator that has a parameter.
template <template <class> class ResultOf>
struct ParameterReducer : Reducer<ResultOf> {
  using Reducer<ResultOf>::operator();

  void operator()(const Device& device, const InputView& x, const Axes& axis, const OutputView& out,
                  double parameter, const ReduceOptions& options = {}) const {
    reduce(device, Op(this->name, parameter), x, axis, out, options);
  }

  template <TypedArray X>
  auto operator()(const Device& device, const X& x, double parameter,
                  const ReduceOptions& options = {}) const {
    return reduced<ResultOf<ElementOf<X>>>(device, Op(this->name, parameter), {x}, options);
  }
};

template <class T>
using Same = std::remove_cv_t<T>;
template <class T>
using IndexOf = int64_t;
template <class T>
using TruthOf = bool;

}  // namespace detail

// The types of results for elements of type T, unless the caller chooses others.
template <class T>
using SumOf = detail::If<detail::kIsInexact<detail::Canonical<T>>, detail::Same<T>,
                         ops::sum::Result<detail::Canonical<T>>>;
template <class T>
using MeanOf = detail::If<detail::kIsInexact<detail::Canonical<T>>, detail::Same<T>, double>;
template <class T>
using NormOf = detail::If<detail::kIsComplex<detail::Canonical<T>>,
                          detail::Real<detail::Canonical<T>>, MeanOf<T>>;

// Each of these is called in one of two ways:
//
//   sum(device, x, axis, out);
//   auto total = sum(device, x);  // reduces the whole array, waits, and returns the value
//
// ReduceOptions may follow.

// The elements are cast to the type of `out` before they are folded.
inline constexpr detail::Reducer<SumOf> sum{"sum"};
inline constexpr detail::Reducer<SumOf> nansum{"nansum"};
inline constexpr detail::Reducer<SumOf> prod{"prod"};
inline constexpr detail::Reducer<SumOf> nanprod{"nanprod"};
inline constexpr detail::Reducer<MeanOf> mean{"mean"};
inline constexpr detail::Reducer<MeanOf> nanmean{"nanmean"};
inline constexpr detail::Reducer<MeanOf> logsumexp{"logsumexp"};
inline constexpr detail::Reducer<MeanOf> entropy{"entropy"};

// These may take one more argument: ddof, or the norm's order. A narrower `out` casts a norm's
// elements, but rounds only the result of the others.
inline constexpr detail::ParameterReducer<NormOf> var{{"var"}};
inline constexpr detail::ParameterReducer<NormOf> stddev{{"std"}};
inline constexpr detail::ParameterReducer<NormOf> nanvar{{"nanvar"}};
inline constexpr detail::ParameterReducer<NormOf> nanstd{{"nanstd"}};
inline constexpr detail::ParameterReducer<NormOf> vector_norm{{"vector_norm"}};

inline constexpr detail::Reducer<detail::Same> min{"min"};
inline constexpr detail::Reducer<detail::Same> max{"max"};
inline constexpr detail::Reducer<detail::Same> nanmin{"nanmin"};
inline constexpr detail::Reducer<detail::Same> nanmax{"nanmax"};

inline constexpr detail::Reducer<detail::TruthOf> any{"any"};
inline constexpr detail::Reducer<detail::TruthOf> all{"all"};
inline constexpr detail::Reducer<detail::IndexOf> count_nonzero{"count_nonzero"};

// `out` is int64, or int32 if every index fits. Over several axes, the index counts their elements
// in C order.
inline constexpr detail::Reducer<detail::IndexOf> argmin{"argmin"};
inline constexpr detail::Reducer<detail::IndexOf> argmax{"argmax"};
inline constexpr detail::Reducer<detail::IndexOf> nanargmin{"nanargmin"};
inline constexpr detail::Reducer<detail::IndexOf> nanargmax{"nanargmax"};

// What var and mean give, in one pass. The type of `variance` sets the precision of both, and a
// narrower one rounds only the results.
inline void var_mean(const Device& device, const InputView& x, const Axes& axis,
                     const OutputView& variance, const OutputView& average, double ddof = 0,
                     const ReduceOptions& options = {}) {
  const OutputView outputs[] = {variance, average};
  reduce(device, Op("var_mean", ddof), x, axis, outputs, options);
}

// The sum of conjugate(x) * y along an axis of each. The other axes are broadcast together.
void vecdot(const Device& device, const InputView& x, const InputView& y, int64_t axis,
            const OutputView& out);

// Of two whole arrays of one element type, which are broadcast together. It waits.
template <detail::TypedArray X, detail::TypedArray Y>
  requires std::same_as<detail::ElementOf<X>, detail::ElementOf<Y>>
auto vecdot(const Device& device, const X& x, const Y& y) {
  return detail::reduced<detail::ElementOf<X>>(device, "vecdot", {x, y});
}

// sum(x * weights) / sum(weights), where the two are broadcast together.
inline void average(const Device& device, const InputView& x, const InputView& weights,
                    const Axes& axis, const OutputView& out, const ReduceOptions& options = {}) {
  const Op op = "average";
  reduce(device, std::span(&op, 1), std::array{x, weights}, axis, {&out, 1}, options);
}

template <detail::TypedArray X>
auto average(const Device& device, const X& x, const InputView& weights,
             const ReduceOptions& options = {}) {
  return detail::reduced<MeanOf<detail::ElementOf<X>>>(device, "average", {x, weights}, options);
}

// The type of a margin between elements of type T.
template <class T>
using MarginOf = detail::Field<1, ops::argmax_margin::Result<detail::Canonical<T>>>;

template <class T>
struct IndexMargin {
  int64_t index;
  MarginOf<T> margin;
};

namespace detail {

struct MarginReducer {
  const char* name;

  void operator()(const Device& device, const InputView& x, const Axes& axis,
                  const OutputView& index, const OutputView& margin,
                  const ReduceOptions& options = {}) const {
    reduce(device, name, x, axis, std::array{index, margin}, options);
  }

  template <TypedArray X>
  auto operator()(const Device& device, const X& x, const ReduceOptions& options = {}) const {
    IndexMargin<ElementOf<X>> result{};
    const OutputView fields[] = {view(&result.index, {}), view(&result.margin, {})};
    reduce_to_host(device, name, std::array{InputView(x)}, fields, options);
    return result;
  }
};

}  // namespace detail

// The index of the largest or smallest element, and its distance from the second. With no outputs,
// they reduce the whole array, wait, and return an IndexMargin.
inline constexpr detail::MarginReducer argmax_margin{"argmax_margin"};
inline constexpr detail::MarginReducer argmin_margin{"argmin_margin"};

}  // namespace monofold
