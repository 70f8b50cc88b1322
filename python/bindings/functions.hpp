// Each adds a family of functions to monofold._core.
#pragma once

#include "arguments.hpp"

namespace monofold::python {

void bind_info(nb::module_& core);
void bind_builtins(nb::module_& core);
void bind_reductions(nb::module_& core);
void bind_scans(nb::module_& core);
void bind_accumulator(nb::module_& core);
void bind_softmax(nb::module_& core);
void bind_top_k(nb::module_& core);
void bind_segments(nb::module_& core);
void bind_sparse(nb::module_& core);
void bind_user_operators(nb::module_& core);
void bind_xla(nb::module_& core);

void set_lender();

}  // namespace monofold::python
