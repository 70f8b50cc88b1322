// What an Accumulator holds, and the checks on its calls. Each call brings the operators, since
// Python compiles a user's for one device at a time.
#pragma once

#include <string>
#include <vector>

#include "accumulate/summary.hpp"
#include "core/fusion.hpp"

namespace monofold::detail {

// Tells an operator from all others, in any process.
struct OpName {
  static OpName of(Op builtin) { return {builtin.name(), builtin.parameter(), false}; }
  static OpName own(std::string name) { return {std::move(name), 0, true}; }

  bool operator==(const OpName&) const = default;
  Op builtin() const;

  std::string name;
  double parameter;
  bool is_own;
};

class Accumulation {
 public:
  // No range ends after this.
  static constexpr int64_t kLastPosition = int64_t{1} << 62;

  // What the first chunk fixes.
  struct Form {
    std::vector<DType> types;
    Dims shape;  // without axis 0

    // Arrays of one row, which must not be read.
    std::vector<InputView> blank_inputs() const;
  };

  Accumulation(std::vector<OpName> names, std::optional<DType> chosen, int64_t offset);
  Accumulation(Accumulation&&) = default;
  Accumulation& operator=(Accumulation&&) = default;
  Accumulation copy() const;

  const Range& range() const { return range_; }
  const std::vector<OpName>& names() const { return names_; }
  std::optional<DType> chosen() const { return chosen_; }
  const std::optional<Form>& form() const { return form_; }
  // See SavedStates.
  bool may_differ() const { return may_differ_; }
  // Where the totals are: null for host memory.
  const gpu::Context* context() const {
    return summaries_.empty() ? nullptr : summaries_[0].context();
  }
  // Throws if one is a user's.
  std::vector<Op> builtin_ops() const;

  void update(const Device& device, std::span<const Op> ops, std::span<const InputView> chunk);
  void scan(const Device& device, std::span<const Op> ops, std::span<const InputView> chunk,
            std::span<const OutputView> outputs, bool exclusive);
  // The operators are for context(). They are not used unless both ranges have elements.
  void merge(std::span<const Op> ops, const Accumulation& later);
  void check_merge(const Accumulation& later) const;
  void check_same_ops(const Accumulation& other, const char* who) const;
  // Throws if there is no result.
  const Form& result_form() const;
  void result(const Device& device, std::span<const Op> ops, std::span<const OutputView> outputs);

  // In file.cpp.
  std::string save() const;
  static Accumulation load(std::string_view saved);
  void restore(std::string_view saved);

 private:
  void take_chunk(const Device& device, std::span<const Op> ops, std::span<const InputView> chunk,
                  std::optional<std::span<const OutputView>> outputs, bool exclusive);
  template <class Work>
  void advance(std::vector<Summary>& summaries, const Work& work);

  // Outputs of the right types, which must not be written. Any that are given must have those.
  std::vector<OutputView> blank_outputs(std::span<const Op> ops, std::span<const InputView> inputs,
                                        const Dims& shape,
                                        std::span<const OutputView> given = {}) const;
  void check_sound(const char* who = "the Accumulator") const;
  void check_may_change() const;
  void check_starts_at_zero(const char* call) const;
  void check_form(const Form& form, const char* who) const;
  void check_states(const Fusion& fusion) const;

  std::vector<OpName> names_;
  std::optional<DType> chosen_;
  Range range_;
  std::optional<Form> form_;
  // One for each operator, once there is a form. check_states may migrate those that were loaded.
  mutable std::vector<Summary> summaries_;
  bool may_differ_ = false;
  // A failure has come between two steps of one call.
  bool is_spoiled_ = false;
  // The caller's code runs between a streamed chunk's pieces, and must see the state from before
  // the call.
  bool is_advancing_ = false;
};

}  // namespace monofold::detail
