// Chooses which vector loops exist. cmake/simd.cmake compiles this once for each instruction set.
#include <monofold/detail/cpu/vector_form.hpp>

#include "simd/extremes.hpp"
#include "simd/fold_columns.hpp"
#include "simd/fold_rows.hpp"
#include "simd/fractions.hpp"
#include "simd/line_sums.hpp"
#include "simd/matmul.hpp"
#include "simd/phased_sums.hpp"
#include "simd/products.hpp"
#include "simd/recurrence_columns.hpp"
#include "simd/recurrence_folds.hpp"
#include "simd/recurrence_rows.hpp"
#include "simd/scan_columns.hpp"
#include "simd/scan_rows.hpp"
#include "simd/small_integers.hpp"
#include "simd/softmax.hpp"
#include "simd/top_k.hpp"

namespace monofold::detail::cpu::simd {
namespace {

template <class T>
constexpr TypeLoops& loops_of(Table& table) {
  return table.types[static_cast<int>(dtype_of<T>)];
}

template <class Op>
constexpr OperatorLoops& loops_of(Table& table, VectorFold fold) {
  using T = If<std::is_base_of_v<ComplexSum, Op>, Complex<float>, typename Op::Element>;
  return loops_of<T>(table).operators[static_cast<int>(fold)];
}

template <class Op>
constexpr void add_row_folds(Table& table, VectorFold fold) {
  loops_of<Op>(table, fold).fold_rows = &RowFolds<Op>::fold;
}

template <class Op>
constexpr OperatorLoops& add_folds(Table& table, VectorFold fold) {
  OperatorLoops& loops = loops_of<Op>(table, fold);
  loops.fold_rows = &RowFolds<Op>::fold;
  loops.fold_columns = &ColumnFolds<Op>::fold;
  return loops;
}

template <class Op>
constexpr OperatorLoops& add_scans(Table& table, VectorFold fold) {
  OperatorLoops& loops = loops_of<Op>(table, fold);
  loops.scan_rows = &RowScans<Op>::scan;
  loops.scan_columns = &ColumnScans<Op>::scan;
  return loops;
}

template <class Op>
constexpr OperatorLoops& add_folds_and_scans(Table& table, VectorFold fold) {
  add_folds<Op>(table, fold);
  return add_scans<Op>(table, fold);
}

template <class... Types>
constexpr void add_selections(Table& table) {
  ((loops_of<Types>(table).select = &TopK<sizeof(Types), kIsFloat<Types>>::select), ...);
  ((loops_of<Types>(table).filter = &Keys<sizeof(Types), kIsFloat<Types>>::filter), ...);
}

template <class T>
constexpr void add_comparisons(Table& table) {
  add_folds<Extreme<T>>(table, VectorFold::extreme);
  add_folds<ArgBest<T, false>>(table, VectorFold::arg_best).combine =
      &ArgBest<T, false>::combine_stored;
  add_folds<ArgBest<T, true>>(table, VectorFold::arg_best_margin).combine =
      &ArgBest<T, true>::combine_stored;
}

template <class Loops>
constexpr void add_best_elements(TypeLoops& type, VectorFold fold) {
  type.operators[static_cast<int>(fold)].fold_rows = &Loops::best_of_rows;
  type.operators[static_cast<int>(fold)].fold_columns = &Loops::best_of_columns;
}

template <class... Types>
constexpr void add_small_integers(Table& table) {
  (add_best_elements<SmallIntegers<Types>>(loops_of<Types>(table), VectorFold::extreme), ...);
  ((loops_of<Types>(table).operators[static_cast<int>(VectorFold::arg_best)].fold_rows =
        &SmallIntegers<Types>::places_in_rows),
   ...);
}

template <class Op, class Stored>
constexpr void add_phased_sums(Table& table) {
  using Sums = PhasedSums<Op, Stored>;
  PhasedLoops& loops = loops_of<Stored>(table).phased;
  loops.add = &Sums::template add<kPhasedLevels>;
  if constexpr (!kIsComplex<Stored>) {
    loops.add_numbers = &Sums::template add<kPhasedLevels, VectorFold::nan_sum>;
    loops.add_squares = &Sums::template add<kPhasedLevels, VectorFold::dot>;
  }
  if constexpr (!kIsHalf<Stored>) loops.add_pairs = &Sums::template add<1>;
}

template <class Half>
constexpr void add_halves(Table& table) {
  OperatorLoops* loops = loops_of<Half>(table).operators;
  loops[static_cast<int>(VectorFold::sum)].fold_rows = &RowFolds<HalfSum<Half>>::fold;
  loops[static_cast<int>(VectorFold::dot)].fold_rows = &RowFolds<HalfDot<Half>>::fold;
  add_phased_sums<Sum<float>, Half>(table);
}

template <auto OfDoubles, auto OfOwnType, class Output>
void by_type_of_gates(const Panel& panel, Output output) {
  (panel.first_is_double ? OfDoubles : OfOwnType)(panel, output);
}

template <class T>
constexpr void add_recurrences(OperatorLoops& loops) {
  loops.fold_rows =
      &by_type_of_gates<RecurrenceFolds<T, double>::rows, RecurrenceFolds<T, T>::rows>;
  loops.fold_columns =
      &by_type_of_gates<RecurrenceFolds<T, double>::columns, RecurrenceFolds<T, T>::columns>;
  loops.scan_rows = &by_type_of_gates<RecurrenceRows<T, double>::scan, RecurrenceRows<T, T>::scan>;
  loops.scan_columns =
      &by_type_of_gates<RecurrenceColumns<T, double>::scan, RecurrenceColumns<T, T>::scan>;
}

template <class T>
constexpr void add_floats(Table& table) {
  TypeLoops& type = loops_of<T>(table);
  type.products = {&Products<T>::multiply, &Products<T>::sum_rows, &RaggedLineSums<T>::sum,
                   &Products<T>::dot_pairs};
  type.matmul = {2 * kLanes<T>, &ProductTiles<T>::template multiply<false>,
                 &ProductTiles<T>::template multiply<true>, &ProductTiles<T>::sweep};
  type.fractions = {&Fractions<T>::scan, &Fractions<T>::take_in};
  add_phased_sums<Sum<T>, T>(table);
  add_comparisons<T>(table);
  add_folds<Extreme<T, true>>(table, VectorFold::nan_extreme);
  add_row_folds<NanSum<T>>(table, VectorFold::nan_sum);
  add_row_folds<Dot<T>>(table, VectorFold::dot);
  add_row_folds<Variance<T>>(table, VectorFold::variance);
  add_row_folds<NanVariance<T>>(table, VectorFold::nan_variance);
  add_recurrences<T>(type.operators[static_cast<int>(VectorFold::recurrence)]);
  loops_of<Extreme<T>>(table, VectorFold::extreme).fold_ragged = &RowFolds<Extreme<T>>::fold_ragged;

  OperatorLoops& sum = add_folds_and_scans<Sum<T>>(table, VectorFold::sum);
  sum.fold_ragged = &RowFolds<Sum<T>>::fold_ragged;
  sum.scan_ragged = &RowScans<Sum<T>>::scan_ragged;

#ifndef MONOFOLD_SSE2
  OperatorLoops& logsumexp = add_folds_and_scans<LogSumExp<T>>(table, VectorFold::logsumexp);
  logsumexp.combine = &LogSumExp<T>::combine_stored;
  logsumexp.finish = &LogSumExp<T>::finish_stored;
  type.normalize_rows = &Normalization<T>::rows;
  type.normalize_columns = &Normalization<T>::columns;
#endif
}

constexpr Table make_table() {
  static_assert(kTypes == kDTypeCount && kFolds > static_cast<int>(VectorFold::recurrence));
  Table table{};
  add_floats<float>(table);
  add_floats<double>(table);
  add_folds_and_scans<ComplexSum>(table, VectorFold::sum);
  add_phased_sums<ComplexSum, Complex<float>>(table);
#if MONOFOLD_VECTOR_BYTES > 16
  add_halves<float16>(table);
  add_halves<bfloat16>(table);
#endif
  add_row_folds<WeightedSums>(table, VectorFold::weighted_sums);
  add_row_folds<ComplexDot>(table, VectorFold::dot);
  loops_of<Complex<float>>(table).fractions = {&Fractions<Complex<float>>::scan,
                                               &Fractions<Complex<float>>::take_in};
  add_folds_and_scans<Sum<uint64_t>>(table, VectorFold::sum);
#ifndef MONOFOLD_SSE2
  add_comparisons<int32_t>(table);
  add_comparisons<int64_t>(table);
#endif
  add_selections<float16, bfloat16, float, double, int32_t, uint32_t, int64_t, uint64_t>(table);
  add_small_integers<int8_t, uint8_t, int16_t, uint16_t>(table);
  add_best_elements<SmallIntegers<uint8_t, true>>(loops_of<bool>(table), VectorFold::logical);
  return table;
}

}  // namespace
}  // namespace monofold::detail::cpu::simd

constexpr monofold_simd::Table monofold_simd::MONOFOLD_TABLE =
    monofold::detail::cpu::simd::make_table();
