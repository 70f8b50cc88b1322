// A scan whose arguments have been checked.
#pragma once

#include <monofold/scan.hpp>

#include <bitset>

#include "core/dense_copies.hpp"
#include "core/fusion.hpp"
#include "core/target.hpp"

namespace monofold::detail {

struct ScanInputs {
  std::span<const InputView> arrays;
  // Those that are one number in host memory. They keep their precision, whatever the outputs'.
  std::bitset<kMaxInputs> numbers = 0;
  // For messages, in place of the operator's own name for the first.
  const char* name = nullptr;
};

void check_options(const ScanOptions& options);

// The outputs' shape, for inputs that broadcast to this one.
Dims scanned_shape(Dims shape, int64_t axis, const ScanOptions& options);

struct CheckedScan {
  // The operators and the numbers must outlive it.
  CheckedScan(const Target& target, std::span<const Op> ops, const ScanInputs& inputs, int64_t axis,
              std::span<const OutputView> outputs, const ScanOptions& options);

  void run(const Target& target) const;

  Fusion fusion;
  DenseCopies copies;
  Problem problem;
};

}  // namespace monofold::detail
