// A call from a program that XLA compiled. It comes on any thread, and nothing here uses Python.
#pragma once

#include "core/function.hpp"
#include "shared_plans.hpp"
#include "xla_api.hpp"

namespace monofold::python::xla {

// Its arguments come in two attributes, since XLA spends time on each in every call.
// monofold/_jax/ffi.py writes them: `tokens` has a letter for each argument, and `numbers` the 64
// bits of each number in turn.
//
//   -  None       a  the next operand     s  a text follows, to the end of its line
//   i  an int64   u  a uint64             f  a double        c  a complex number, as two doubles
//   (  )          a tuple                 t  a type's name, and then a number of that type
class Call final : public detail::Arguments {
 public:
  Call(const Frame& frame, const Device& device);

  const Device& device() const { return device_; }
  detail::Outputs outputs() const { return outputs_; }

  bool skip_none() override { return skip('-'); }
  const InputView& array(const char* name) override;
  std::span<const InputView> arrays(const char* name) override;
  detail::Operands operands() override;
  detail::WeaklyTyped array_or_number(const char* name) override;
  // The results' own types say what was chosen.
  std::optional<DType> dtype() override;
  Dims integers(const char* name) override;
  int64_t integer(const char* name) override;
  bool flag() override { return integer("a flag") != 0; }
  std::string_view text(const char* name) override;
  Number number(const char* name) override;
  std::vector<Number> numbers(const char* name) override;
  detail::SegmentsArgument segments(const char* divided, std::optional<int64_t> size) override;
  detail::MatrixArgument matrix() override;

 private:
  bool skip(char token);
  void take(char token, const char* name);
  template <class T>
  T next_number();
  template <class T>
  std::optional<T> shared_plan();

  Device device_;
  std::vector<InputView> inputs_;
  std::vector<OutputView> outputs_;
  std::string_view tokens_;  // those that are left
  std::span<const int64_t> numbers_;
  std::size_t next_input_ = 0;
  std::vector<Op> ops_;
  std::optional<Segments> segments_;
  std::optional<CsrMatrix> matrix_;
};

using Function = void(Call&);

// Answers XLA's question about a handler, or else runs the function, whose exception becomes the
// error.
Error* handle(Frame& frame, bool on_gpu, Function* function) noexcept;

}  // namespace monofold::python::xla
