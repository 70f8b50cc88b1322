// One or more operators that fold the same inputs in one pass.
#pragma once

#include "core/builtins.hpp"
#include "core/make_problem.hpp"
#include "runtime/cuda/kernel_source.hpp"

namespace monofold::detail {

// Throws unless the operators can share one pass over so many inputs. Returns how many outputs
// they have in all.
int check_fusable(std::span<const Op> ops, std::size_t inputs);

gpu::OperatorSource source_of(const Binding& op);

class Fusion {
 public:
  // The outputs are the first operator's, then the next one's. Checks the numbers of inputs and
  // outputs, and their types. `ops` must outlive it.
  Fusion(std::span<const Op> ops, std::span<const InputView> inputs,
         std::span<const OutputView> outputs);

  int size() const { return static_cast<int>(ops_.size()); }
  const Binding& operator[](int member) const { return members_[member]; }

  // For messages.
  const char* input_name(std::size_t input) const;
  const char* output_name(std::size_t output) const { return output_names_[output]; }

  // Throws if an index into a sequence of this length may not fit its output.
  void check_indices_fit(std::span<const OutputView> outputs, int64_t length) const;

  // Of all the operators as one, as the GPU runs them. See detail::make_problem. A mask becomes the
  // last input, and its count part of the state.
  Problem make_problem(Family family, std::span<const InputView> inputs, AxisSet folded,
                       std::span<const OutputView> outputs, DenseCopies& copies,
                       const std::optional<InputView>& mask = {}) const;
  gpu::OperatorSource source(const Problem& whole) const;

  // One operator's share of that problem, as the CPU runs it.
  Problem member_problem(const Problem& whole, int member) const;

 private:
  int inputs() const { return members_[0].builtin().input_count(); }
  void check_sizes() const;
  void put_parameters(int first, int end, Problem& problem) const;
  void put_casts(int member, Problem& problem) const;

  std::span<const Op> ops_;
  Binding members_[kMaxOutputs];
  const char* output_names_[kMaxOutputs];
  std::bitset<kMaxOutputs> is_index_;
};

}  // namespace monofold::detail
