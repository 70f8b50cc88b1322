#include "functions.hpp"

namespace monofold::python {

void bind_top_k(nb::module_& /*core*/) {}

}  // namespace monofold::python
