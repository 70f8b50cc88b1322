// CSR matrices on the CPU, of types known at run time.
#pragma once

#include "csr.hpp"

namespace monofold::detail::cpu {

// Finds the first bad offset or, failing that, the first bad index.
CsrFindings inspect(const Csr& matrix);

void multiply(const Csr& matrix, const ProductVectors& vectors);

}  // namespace monofold::detail::cpu
