// Which of libmonofold's vector loops can stand in for an operator's own. An operator that inherits
// a combine, as the mean does the sum's, inherits those loops too.
#pragma once

#include <monofold/core/operator.hpp>
#include <monofold/dtype.hpp>
#include <monofold/ops/parts/ranking.hpp>

namespace monofold::detail {

template <class T>
struct Sum;
template <class T>
struct PlainMoments;
template <class T>
struct PresentMoments;
template <class T>
struct MomentsAndSum;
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
template <class T>
struct LinearRecurrenceFrom;

namespace cpu {

enum class VectorFold {
  none,
  sum,
  variance,
  nan_variance,
  logsumexp,
  extreme,
  arg_best,
  arg_best_margin,
  recurrence
};

struct VectorForm {
  VectorFold fold = VectorFold::none;
  DType lanes = {};
  bool smallest = false;
  // Whether the operator has replaced these functions of the one whose combine it has.
  bool own_lift = false;
  bool own_finish = false;
  // Whether it lifts only the first element in its own way, with one more input.
  bool own_start = false;
  // Whether the elements' sum follows each total of a rescued operator's plain arithmetic.
  bool appends_sum = false;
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
template <class T>
inline constexpr VectorForm kFormOfCombine<MomentsAndSum<T>> = {
    .fold = VectorFold::variance, .lanes = dtype_of<T>, .appends_sum = true};
template <class T>
inline constexpr VectorForm kFormOfCombine<LogSumExp<T>> = {VectorFold::logsumexp, dtype_of<T>};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<Extreme<T, Direction, Nans::first>> = {
    VectorFold::extreme, dtype_of<Compared<T>>, Direction == Prefer::smallest};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<ArgBest<T, Direction, Nans::first>> = {
    VectorFold::arg_best, dtype_of<T>, Direction == Prefer::smallest};
template <class T, Prefer Direction>
inline constexpr VectorForm kFormOfCombine<ArgBestMargin<T, Direction>> = {
    VectorFold::arg_best_margin, dtype_of<T>, Direction == Prefer::smallest};

template <class T>
inline constexpr VectorForm kFormOfCombine<ScaledRecurrence<T>> = {VectorFold::recurrence,
                                                                   dtype_of<T>};

template <class Op>
inline constexpr bool kHasOwnStart = false;
template <class T>
inline constexpr bool kHasOwnStart<LinearRecurrenceFrom<T>> = true;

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
    VectorForm form = kFormOfCombine<Combiner>;
    form.own_start = kHasOwnStart<Op>;
    form.own_lift = !form.own_start && !kSame<decltype(owner_of(&Op::lift)), Combiner>;
    form.own_finish = !kSame<decltype(owner_of(&Op::finish)), Combiner>;
    // Only a sum's loops can take states in place of elements.
    if (form.fold == VectorFold::sum || !form.own_lift) return form;
  }
  return {};
}

}  // namespace cpu
}  // namespace monofold::detail
