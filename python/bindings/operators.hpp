// The operators, inputs and results of a reduction or a scan.
#pragma once

#include <monofold/op.hpp>

#include <memory_resource>
#include <span>
#include <vector>

#include "call.hpp"

namespace monofold::python {

// Takes a name or a monofold.ops.Op.
Op parse_op(nb::handle op);

class OperatorCall {
 public:
  // `op` is an operator or a tuple of them. `x` is an array, or a tuple of as many as they take.
  // `name` is for messages, in place of the operators' name for their only input.
  OperatorCall(nb::handle op, nb::handle x, nb::handle dtype, nb::handle stream,
               nb::handle device = nb::none(), const char* name = nullptr);

  const Call& call() const { return call_; }
  Device device() const { return call_.device(); }
  std::span<const Op> ops() const { return ops_; }

  // As they were given: not broadcast.
  std::span<const InputView> inputs() const { return inputs_; }
  std::span<const char* const> input_names() const { return input_names_; }
  // For inputs of no axes: gives each one.
  void add_axis();

  // The arrays that take the results: those in `out`, or new ones if that is None. `out` has the
  // form that deliver() returns.
  std::span<const OutputView> outputs(const Dims& shape, nb::handle out);

  // An operator's result is an array or a named tuple. A tuple of operators gives a tuple of those.
  nb::object deliver() const;

 private:
  void read_more_inputs(nb::handle x);
  void check_no_gradient(nb::handle x) const;

  // Enough for the usual call, which then allocates nothing.
  std::byte buffer_[4096];
  std::pmr::monotonic_buffer_resource arena_{buffer_, sizeof(buffer_)};
  nb::handle op_;
  // A user's operator joins the built-in ones once the arrays' types are known.
  std::pmr::vector<Op> ops_;
  bool several_ops_;
  bool several_inputs_;
  std::span<const char* const> input_names_;
  Call call_;
  std::optional<DType> chosen_;
  std::pmr::vector<InputView> inputs_{&arena_};
  nb::object more_inputs_;
  nb::handle out_;
  std::pmr::vector<Output> results_{&arena_};
  std::pmr::vector<OutputView> outputs_{&arena_};
};

}  // namespace monofold::python
