// Runs a row program on either device.
#pragma once

#include <monofold/detail/rowwise/problem.hpp>

#include <span>

#include "core/checks.hpp"
#include "core/target.hpp"

namespace monofold::detail {

struct RowCall {
  RowFunction function;
  // The program's, which broadcast to the shape of `out`.
  std::span<const InputView> inputs;
  // What the first input is cast to. It sets the working type.
  DType cast;
  AxisSet folded;
  double number;  // eps, or ddof
  OutputView out;
  // For each of the program's sums, null or an array with the shape of the folded axes.
  std::span<const OutputView* const> sums = {};
  std::optional<int64_t> ignored = {};
};

// The arguments have been checked.
void run_rows(const Target& target, const RowCall& call);

// The extents of these axes.
Dims folded_shape(const Dims& shape, AxisSet folded);

// An array with some of the axes of a shape, with the others put in between.
InputView with_axes(const InputView& array, const Dims& shape, AxisSet own);

// Throws unless the array is real, and the device can read it while it writes `out`.
void check_real_input(const Target& target, std::string_view name, const InputView& array,
                      const OutputView& out);

}  // namespace monofold::detail
