// A call from a program that XLA compiled. It comes on any thread, and nothing here uses Python.
#pragma once

#include <monofold/device.hpp>
#include <monofold/number.hpp>

#include <span>
#include <vector>

#include "xla_api.hpp"

namespace monofold::python::xla {

class Call {
 public:
  Call(const Frame& frame, const Device& device);

  const Device& device() const { return device_; }
  const std::vector<InputView>& inputs() const { return inputs_; }
  const std::vector<OutputView>& outputs() const { return outputs_; }

  // An attribute is a string or a vector. Each of these throws if the call has no such one.
  std::string_view text(std::string_view name) const;
  std::span<const int64_t> integers(std::string_view name) const;
  std::span<const double> reals(std::string_view name) const;
  int64_t integer(std::string_view name) const;

  // An attribute that may be absent. A complex one is a pair of reals.
  std::optional<Number> number(std::string_view name) const;

 private:
  const void* find(std::string_view name, int kind) const;
  template <class T>
  std::span<const T> vector(std::string_view name) const;

  const Attributes& attributes_;
  Device device_;
  std::vector<InputView> inputs_;
  std::vector<OutputView> outputs_;
};

using Function = void(const Call&);

// Answers XLA's question about a handler, or else runs the function, whose exception becomes the
// error.
Error* handle(Frame& frame, bool on_gpu, Function* function) noexcept;

}  // namespace monofold::python::xla
