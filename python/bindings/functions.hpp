// Each adds a family of functions to monofold._core.
#pragma once

#include "arguments.hpp"

namespace monofold::python {

void bind_dense(nb::module_& core);
void bind_sparse(nb::module_& core);

}  // namespace monofold::python
