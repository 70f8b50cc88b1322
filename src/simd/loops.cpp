// Chooses which vector loops exist. cmake/simd.cmake compiles this once for each instruction set.
#include <monofold/detail/cpu/vector_form.hpp>

#include "simd/elementwise.hpp"
#include "simd/extremes.hpp"
#include "simd/fold_rows.hpp"
#include "simd/products.hpp"
#include "simd/recurrence_columns.hpp"
#include "simd/recurrence_folds.hpp"
#include "simd/recurrence_rows.hpp"
#include "simd/scan_columns.hpp"
#include "simd/scan_rows.hpp"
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
  return loops_of<typename Op::Element>(table).operators[static_cast<int>(fold)];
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
}

template <class T>
constexpr void add_comparisons(Table& table) {
  add_folds<Extreme<T>>(table, VectorFold::extreme);
  add_folds<ArgBest<T, false>>(table, VectorFold::arg_best).combine =
      &ArgBest<T, false>::combine_stored;
  add_folds<ArgBest<T, true>>(table, VectorFold::arg_best_margin).combine =
      &ArgBest<T, true>::combine_stored;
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
  type.products = {&Products<T>::multiply, &Products<T>::sum_rows};
  add_comparisons<T>(table);
  add_recurrences<T>(type.operators[static_cast<int>(VectorFold::recurrence)]);
  add_folds<Variance<T>>(table, VectorFold::variance);
  add_folds<NanVariance<T>>(table, VectorFold::nan_variance);
  add_folds_and_scans<Extreme<T>>(table, VectorFold::extreme).fold_ragged =
      &RowFolds<Extreme<T>>::fold_ragged;

  OperatorLoops& sum = add_folds_and_scans<Sum<T>>(table, VectorFold::sum);
  sum.fold_ragged = &RowFolds<Sum<T>>::fold_ragged;
  sum.scan_ragged = &RowScans<Sum<T>>::scan_ragged;

#ifndef MONOFOLD_SSE2
  add_folds_and_scans<LogSumExp<T>>(table, VectorFold::logsumexp).finish =
      &finish_states<LogSumExp<T>>;
  type.normalize_rows = &Normalization<T>::rows;
  type.normalize_columns = &Normalization<T>::columns;
#endif
}

constexpr Table make_table() {
  static_assert(kTypes == kDTypeCount && kFolds > static_cast<int>(VectorFold::recurrence));
  Table table{};
  add_floats<float>(table);
  add_floats<double>(table);
  add_folds_and_scans<Sum<uint64_t>>(table, VectorFold::sum);
#ifndef MONOFOLD_SSE2
  add_comparisons<int32_t>(table);
  add_comparisons<int64_t>(table);
#endif
  add_selections<float16, bfloat16, float, double, int32_t, uint32_t, int64_t, uint64_t>(table);
  loops_of<float16>(table).half = kHalfLoops<float16>;
  loops_of<bfloat16>(table).half = kHalfLoops<bfloat16>;
  return table;
}

}  // namespace
}  // namespace monofold::detail::cpu::simd

constexpr monofold_simd::Table monofold_simd::MONOFOLD_TABLE =
    monofold::detail::cpu::simd::make_table();
