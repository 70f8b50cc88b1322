// Reductions. An output has the input's shape with the reduced axes dropped, or kept with extent 1.
#pragma once

#include <monofold/axes.hpp>
#include <monofold/device.hpp>
#include <monofold/op.hpp>
#include <monofold/ops/argmax_margin.hpp>
#include <monofold/ops/sum.hpp>
#include <monofold/view.hpp>

#include <span>

namespace monofold {

// Reduces with built-in operators, all in one pass over the inputs, which are broadcast together.
// The outputs are the first operator's, then the next one's: at most 8 in all.
void reduce(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
            const Axes& axis, std::span<const OutputView> outputs);

// reduce(device, {"min", "max"}, x, axis, {lowest, highest});
inline void reduce(const Device& device, std::initializer_list<Op> ops, const InputView& x,
                   const Axes& axis, std::initializer_list<OutputView> outputs) {
  reduce(device, std::span(ops), {&x, 1}, axis, std::span(outputs));
}

inline void reduce(const Device& device, Op op, const InputView& x, const Axes& axis,
                   std::span<const OutputView> outputs) {
  reduce(device, std::span(&op, 1), {&x, 1}, axis, outputs);
}

inline void reduce(const Device& device, Op op, const InputView& x, const Axes& axis,
                   const OutputView& out) {
  reduce(device, op, x, axis, {&out, 1});
}

namespace detail {

void reduce_to_host(const Device& device, Op op, const InputView& x, void* result, DType dtype);

// A function that reduces with one operator. For elements of type T, it gives a ResultOf<T>.
template <template <class> class ResultOf>
struct Reducer {
  const char* name;

  void operator()(const Device& device, const InputView& x, const Axes& axis,
                  const OutputView& out) const {
    reduce(device, name, x, axis, out);
  }

  template <class T>
  ResultOf<T> operator()(const Device& device, const View<T>& x) const {
    ResultOf<T> result{};
    reduce_to_host(device, name, x, &result, dtype_of<ResultOf<T>>);
    return result;
  }
};

// The same, for an operator that has a parameter.
template <template <class> class ResultOf>
struct ParameterReducer : Reducer<ResultOf> {
  using Reducer<ResultOf>::operator();

  void operator()(const Device& device, const InputView& x, const Axes& axis, const OutputView& out,
                  double parameter) const {
    reduce(device, Op(this->name, parameter), x, axis, out);
  }

  template <class T>
  ResultOf<T> operator()(const Device& device, const View<T>& x, double parameter) const {
    ResultOf<T> result{};
    reduce_to_host(device, Op(this->name, parameter), x, &result, dtype_of<ResultOf<T>>);
    return result;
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

// The elements are cast to the type of `out` before they are folded.
inline constexpr detail::Reducer<SumOf> sum{"sum"};
inline constexpr detail::Reducer<SumOf> nansum{"nansum"};
inline constexpr detail::Reducer<SumOf> prod{"prod"};
inline constexpr detail::Reducer<MeanOf> mean{"mean"};
inline constexpr detail::Reducer<MeanOf> nanmean{"nanmean"};
inline constexpr detail::Reducer<MeanOf> logsumexp{"logsumexp"};
inline constexpr detail::Reducer<MeanOf> entropy{"entropy"};

// These may take one more argument: ddof, or the norm's order. A narrower `out` casts a norm's
// elements, but rounds only the result of the others.
inline constexpr detail::ParameterReducer<NormOf> var{{"var"}};
inline constexpr detail::ParameterReducer<NormOf> stddev{{"std"}};
inline constexpr detail::ParameterReducer<NormOf> nanvar{{"nanvar"}};
inline constexpr detail::ParameterReducer<NormOf> vector_norm{{"vector_norm"}};

inline constexpr detail::Reducer<detail::Same> min{"min"};
inline constexpr detail::Reducer<detail::Same> max{"max"};
inline constexpr detail::Reducer<detail::Same> nanmin{"nanmin"};
inline constexpr detail::Reducer<detail::Same> nanmax{"nanmax"};

inline constexpr detail::Reducer<detail::TruthOf> any{"any"};
inline constexpr detail::Reducer<detail::TruthOf> all{"all"};

// `out` is int64, or int32 if every index fits. Over several axes, the index counts their elements
// in C order.
inline constexpr detail::Reducer<detail::IndexOf> argmin{"argmin"};
inline constexpr detail::Reducer<detail::IndexOf> argmax{"argmax"};
inline constexpr detail::Reducer<detail::IndexOf> nanargmin{"nanargmin"};
inline constexpr detail::Reducer<detail::IndexOf> nanargmax{"nanargmax"};

// What var and mean give, in one pass. The type of `variance` sets the precision of both, and a
// narrower one rounds only the results.
inline void var_mean(const Device& device, const InputView& x, const Axes& axis,
                     const OutputView& variance, const OutputView& average, double ddof = 0) {
  const OutputView outputs[] = {variance, average};
  reduce(device, Op("var_mean", ddof), x, axis, outputs);
}

// The sum of conjugate(x) * y along an axis of each. The other axes are broadcast together.
void vecdot(const Device& device, const InputView& x, const InputView& y, int64_t axis,
            const OutputView& out);

// The type of a margin between elements of type T.
template <class T>
using MarginOf = detail::Field<1, ops::argmax_margin::Result<detail::Canonical<T>>>;

// The index of the largest element, and its distance from the second largest.
inline void argmax_margin(const Device& device, const InputView& x, const Axes& axis,
                          const OutputView& index, const OutputView& margin) {
  const OutputView outputs[] = {index, margin};
  reduce(device, "argmax_margin", x, axis, outputs);
}

inline void argmin_margin(const Device& device, const InputView& x, const Axes& axis,
                          const OutputView& index, const OutputView& margin) {
  const OutputView outputs[] = {index, margin};
  reduce(device, "argmin_margin", x, axis, outputs);
}

}  // namespace monofold
