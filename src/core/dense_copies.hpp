// Kernels walk a few axes. Arrays with more that do not merge, as a Fortran array of many
// dimensions has, are replaced by copies in which all of them do.
#pragma once

#include <vector>

#include "core/checks.hpp"
#include "core/storage.hpp"

namespace monofold::detail {

class DenseCopies {
 public:
  // The Target outlives it.
  explicit DenseCopies(const Target& target) : target_(target) {}

  // The copies have the folded axes last, if they have `rank` axes. An array of one repeated
  // element, or of none, is not copied, so it need not be on the device, or anywhere.
  InputView of_input(const InputView& input, int rank, AxisSet folded);
  OutputView of_output(const OutputView& output, int rank, AxisSet folded);

  // Follows the work. Puts the results in the outputs, if those were replaced.
  void write_back() const {
    for (const auto& [given, dense] : outputs_) copy(dense, given);
  }

 private:
  OutputView allocate_like(const InputView& array, int rank, AxisSet folded);
  void copy(const InputView& from, const OutputView& to) const;

  const Target& target_;
  std::optional<Storage> storage_;
  std::vector<std::pair<OutputView, OutputView>> outputs_;
};

}  // namespace monofold::detail
