// Reads a descriptor's arguments from Python values.
#pragma once

#include "call.hpp"
#include "core/function.hpp"
#include "inline_vector.hpp"

namespace monofold::python {

// Takes a name or a monofold.ops.Op.
Op parse_op(nb::handle op);

inline std::optional<DType> parse_chosen(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(parse_dtype("dtype", dtype));
}

class Reader final : public detail::Arguments {
 public:
  // For a call. Its first array decides the device, and `name` replaces "x" in messages.
  Reader(const nb::handle* values, nb::handle stream, nb::handle device, const char* name = "x")
      : next_(values), stream_(stream), device_(device), name_(name) {}

  // For inference. An array is then any object with a `shape` and a `dtype`. Without shapes, every
  // array counts as a vector of one element.
  Reader(const nb::handle* values, bool has_shapes)
      : next_(values), is_call_(false), has_shapes_(has_shapes) {}

  const Call& call() const { return *call_; }
  // What operands() has read as the operator or operators, or else None.
  nb::handle op() const { return op_; }
  // Whether a call on the CPU is over in about the time that releasing the GIL would take.
  bool is_brief() const { return elements_ <= 1024 && call().is_on_cpu(); }

  bool skip_none() override;
  const InputView& array(const char* name) override { return read(name, *next_++); }
  std::span<const InputView> arrays(const char* name) override;
  detail::Operands operands() override;
  detail::WeaklyTyped array_or_number(const char* name) override;
  std::optional<DType> dtype() override { return parse_chosen(*next_++); }
  Dims integers(const char* name) override { return parse_dims(name, *next_++); }
  int64_t integer(const char* name) override { return parse_integer(name, *next_++); }
  bool flag() override { return static_cast<bool>(nb::bool_(*next_++)); }
  std::string_view text(const char* name) override;
  Number number(const char* name) override { return parse_number(name, *next_++); }
  std::vector<Number> numbers(const char* name) override;
  detail::SegmentsArgument segments(const char* divided, std::optional<int64_t> size) override;
  detail::MatrixArgument matrix() override;

 private:
  const InputView& read(const char* name, nb::handle array);
  InputView describe(const char* name, nb::handle array) const;
  void hold(nb::handle owner);

  const nb::handle* next_;
  nb::handle stream_;
  nb::handle device_;
  const char* name_ = "x";
  bool is_call_ = true;
  bool has_shapes_ = true;
  // An upper bound on the work.
  double elements_ = 1;

  InlineVector<InputView, detail::kMaxInputs + 2> inputs_;  // as many as sample has
  InlineVector<Op, detail::kMaxOutputs> ops_;
  nb::handle op_ = Py_None;
  std::optional<Call> call_;
  nb::object owners_;
  std::optional<CsrMatrix> matrix_;
};

}  // namespace monofold::python
