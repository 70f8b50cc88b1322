// Each adds a part of monofold._core.
#pragma once

#include "arguments.hpp"

namespace monofold::python {

void bind_info(nb::module_& core);
void bind_functions(nb::module_& core);
void bind_accumulator(nb::module_& core);
void bind_segments(nb::module_& core);
void bind_sparse(nb::module_& core);
void bind_user_operators(nb::module_& core);
void bind_xla(nb::module_& core);

void set_lender();

}  // namespace monofold::python
