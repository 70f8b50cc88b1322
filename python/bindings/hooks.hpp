// What the bindings need from the package, which gives it to them: see monofold/_hooks.py.
#pragma once

#include "interpreter.hpp"

namespace monofold::python {

// Never freed, and so usable while the interpreter shuts down.
inline nb::handle hooks;

inline nb::handle hook(const char* name) { return nb::object(hooks.attr(name)).ptr(); }

}  // namespace monofold::python
