// What the package asks about the built-in operators, so that it keeps no list of them.
#include "core/builtins.hpp"

#include "functions.hpp"
#include "operators.hpp"

namespace monofold::python {
namespace {

// By name: how many arrays each takes and gives, and its parameter's default or None.
nb::dict builtin_signatures() {
  nb::dict signatures;
  for (const detail::Builtin* builtin : detail::all_builtins()) {
    if (builtin->case_of != nullptr) continue;
    signatures[builtin->name] = nb::make_tuple(
        builtin->input_count(), builtin->output_count(),
        builtin->parameter != nullptr ? nb::cast(builtin->default_parameter) : nb::none());
  }
  return signatures;
}

}  // namespace

void bind_builtins(nb::module_& core) {
  core.def("builtin_signatures", &builtin_signatures);
  core.def(
      "input_count", [](nb::handle op) { return detail::Builtin::of(parse_op(op)).input_count(); },
      nb::arg().none());
}

}  // namespace monofold::python
