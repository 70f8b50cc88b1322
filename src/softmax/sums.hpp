// Each row's SumOfExponentials, for the functions that then read single elements of it.
#pragma once

#include "core/checks.hpp"
#include "core/storage.hpp"

namespace monofold::detail {

// An array for each field, in the working type.
struct RowSums {
  RowSums(const OutputView& of_largest, const OutputView& of_rest)
      : largest(of_largest), rest(of_rest) {}
  // New ones, for logits that are cast to this type.
  RowSums(const Target& target, Storage& storage, const Dims& shape, DType cast);

  OutputView largest;
  OutputView rest;
};

// There is at least one row.
void sum_exponentials(const Target& target, const InputView& logits, AxisSet folded, DType cast,
                      const RowSums& sums);

}  // namespace monofold::detail
