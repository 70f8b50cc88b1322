// Which of libmonofold's vector loops can stand in for an operator's own. An operator that inherits
// a combine, as the mean does the sum's, inherits those loops too.
#pragma once

#include <monofold/core/math.hpp>
#include <monofold/core/operator.hpp>
#include <monofold/dtype.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

template <class T>
struct Sum;
template <class T>
struct NanSum;
template <class T>
struct DotProduct;
template <class T>
struct SumOfSquares;
template <class T, class Part>
struct WeightedSums;
template <class T>
struct PlainMoments;
template <class T>
struct PresentMoments;
template <bool Sought>
struct Logical;
template <class T>
struct LogSumExp;
template <class T, Prefer Direction, Nans Place>
struct Extreme;
template <class T, Prefer Direction, Nans Place>
struct ArgBest;
template <class T, Prefer Direction>
struct ArgBestMargin;
template <class T>
struct ScaledRecurrence;

namespace cpu {

enum class VectorFold {
  none,
  sum,
  nan_sum,
  dot,
  weighted_sums,
  variance,
  nan_variance,
  logsumexp,
  extreme,
  nan_extreme,
  logical,
  arg_best,
  arg_best_margin,
  recurrence
};

struct VectorForm {
  VectorFold fold = VectorFold::none;
  DType lanes = {};
  bool smallest = false;
  // Whether the operator has replaced the finish of the one whose combine it has.
  bool own_finish = false;
  // Whether it lifts only the first element in its own way, with one more input.
  bool own_start = false;

  // Whether the loops give the best elements, which are narrower than the operator's states.
  constexpr bool gives_elements() const {
    return (fold == VectorFold::extreme || fold == VectorFold::logical) && size_of(lanes) < 4;
  }
};

template <class Combiner>
inline constexpr VectorForm kFormOfCombine = {};
template <class T>
inline constexpr VectorForm kFormOfCombine<Sum<T>> = {VectorFold::sum, dtype_of<T>};
template <class T>
inline constexpr VectorForm kFormOfCombine<PlainMoments<T>> = {VectorFold::variance, dtype_of<T>};
template <class T>
inline constexpr VectorForm kFormOfCombine<PresentMoments<T>> = {VectorFold::nan_variance,
                                                                 dtype_of<T>};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<Extreme<T, Direction, Nans::skipped>> = {
    VectorFold::nan_extreme, dtype_of<T>, Direction == Prefer::smallest};
template <>
inline constexpr VectorForm kFormOfCombine<WeightedSums<float, double>> = {
    VectorFold::weighted_sums, DType::float64};
template <bool Sought>
inline constexpr VectorForm kFormOfCombine<Logical<Sought>> = {VectorFold::logical, DType::boolean,
                                                               !Sought};
template <class T>
inline constexpr VectorForm kFormOfCombine<LogSumExp<T>> = {VectorFold::logsumexp, dtype_of<T>};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<Extreme<T, Direction, Nans::first>> = {
    VectorFold::extreme, dtype_of<T>, Direction == Prefer::smallest};
// Where NaN is skipped, the loops are right unless they find one.
template <class T, Prefer Direction, Nans Place>
inline constexpr VectorForm kFormOfCombine<ArgBest<T, Direction, Place>> = {
    VectorFold::arg_best, dtype_of<T>, Direction == Prefer::smallest};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<ArgBestMargin<T, Direction>> = {
    VectorFold::arg_best_margin, dtype_of<T>, Direction == Prefer::smallest};

template <class T>
inline constexpr VectorForm kFormOfCombine<ScaledRecurrence<T>> = {VectorFold::recurrence,
                                                                   dtype_of<T>};

// The vector loops have no other lifts than these. With one input, a dot is of it with itself.
template <class Lifter>
inline constexpr VectorForm kFormOfLift = {};
template <WideFloat T>
inline constexpr VectorForm kFormOfLift<NanSum<T>> = {VectorFold::nan_sum, dtype_of<T>};
template <class T>
inline constexpr VectorForm kFormOfLift<DotProduct<T>> = {VectorFold::dot, dtype_of<T>};
template <WideFloat T>
inline constexpr VectorForm kFormOfLift<SumOfSquares<T>> = {VectorFold::dot, dtype_of<T>};

template <class Member, class Owner>
Owner owner_of(Member Owner::* member);

template <class Op>
constexpr VectorForm vector_form_of() {
  if constexpr (IsRescued<Op>) {
    VectorForm form = vector_form_of<typename Op::Plain>();
    form.own_finish = true;
    return form;
  } else if constexpr (requires {
                         owner_of(&Op::combine), owner_of(&Op::lift), owner_of(&Op::finish);
                       }) {
    using Combiner = decltype(owner_of(&Op::combine));
    using Lifter = decltype(owner_of(&Op::lift));
    VectorForm form =
        HasOwnStart<Op> || kSame<Lifter, Combiner> ? kFormOfCombine<Combiner> : kFormOfLift<Lifter>;
    form.own_start = HasOwnStart<Op> && form.fold != VectorFold::none;
    form.own_finish = !kSame<decltype(owner_of(&Op::finish)), Combiner>;
    return form;
  } else {
    return {};
  }
}

}  // namespace cpu
}  // namespace monofold::detail
