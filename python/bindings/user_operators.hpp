// The user's own operators: monofold.Operator.
#pragma once

#include <monofold/op.hpp>

#include <span>

#include "arguments.hpp"

namespace monofold::python {

bool is_user_operator(nb::handle op);

// Compiles the operator for these arrays and this device, unless that has been done. The result is
// valid for as long as `op` lives.
Op bind_operator(nb::handle op, std::span<const InputView> inputs, std::optional<DType> chosen,
                 const Device& device);

}  // namespace monofold::python
