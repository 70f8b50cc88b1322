#include "functions.hpp"

namespace monofold::python {

void bind_softmax(nb::module_& /*core*/) {}

}  // namespace monofold::python
