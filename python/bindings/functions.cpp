// Binds every descriptor. A function takes its arguments, and then `out`, `stream` and `device`.
#include "functions.hpp"

#include <monofold/error.hpp>

#include <nanobind/stl/string_view.h>

#include "core/message.hpp"
#include "parts.hpp"
#include "reader.hpp"
#include "results.hpp"

namespace monofold::python {
namespace {

template <class Function>
nb::object call_function(std::span<const nb::handle, Function::kArity + 3> values) {
  const nb::handle out = values[Function::kArity];
  const nb::handle stream = values[Function::kArity + 1];
  const nb::handle device = values[Function::kArity + 2];
  for (const nb::handle arrays : values.first(Function::kArrays)) {
    if (const nb::handle adapter = adapter_for(arrays)) {
      nb::list arguments;
      for (const nb::handle value : values) arguments.append(value);
      return adapter.attr("call")(Function::kName, *arguments);
    }
  }
  Reader reader(values.data(), stream, device);
  const Function function(reader);
  detail::Results results(conventions_of(reader.call(), out));
  function.infer_shape(results);
  function.infer_types(results);
  const ResultArrays arrays(reader.call(), results, reader.op(), out);
  {
    std::optional<ReleasedGil> released;
    if (!reader.is_brief()) released.emplace();
    function.run(reader.call().device(), arrays.views());
  }
  return arrays.deliver();
}

template <std::size_t>
using Handle = nb::handle;

template <class Function, std::size_t... I>
void bind_function(nb::module_& core, std::index_sequence<I...> /*places*/) {
  const auto call = [](Handle<I>... given) {
    const nb::handle values[] = {given...};
    return call_function<Function>(values);
  };
  core.def(Function::kName, call, (static_cast<void>(I), nb::arg().none())..., kEntered);
}

// The results of a call with these arguments. Without `has_shapes`, only their types count.
nb::object infer(std::string_view name, const nb::tuple& arguments, bool has_shapes,
                 std::string_view unsigned_sum, bool narrows_indices) {
  const std::vector<nb::handle> values(arguments.begin(), arguments.end());
  nb::object described;
  detail::for_each_function([&]<class Function> {
    if (name != Function::kName || std::ssize(values) != Function::kArity) return;
    Reader reader(values.data(), has_shapes);
    const Function function(reader);
    detail::Results results({dtype_named("dtype", unsigned_sum), narrows_indices});
    if (has_shapes) function.infer_shape(results);
    function.infer_types(results);
    described = describe_results(results, reader.op());
  });
  if (described.is_valid()) return described;
  throw ValueError(detail::join("no function ", name, " takes ", values.size(), " arguments"));
}

// Every public reduction calls this, since a frame of Python would add an eighth to a small call.
// What has options, a mask or dates goes to `general`, which takes the same arguments.
nb::object fold(nb::handle general, nb::handle x, nb::handle op, nb::handle dtype, nb::handle axis,
                nb::handle keepdims, nb::handle where, nb::handle initial, nb::handle out,
                nb::handle stream, nb::handle device) {
  if (where.is_none() && initial.is_none()) {
    try {
      const nb::handle values[] = {x, op, dtype, axis, keepdims, out, stream, device};
      return call_function<detail::ReduceFunction>(values);
    } catch (const TypeError&) {  // NOLINT(bugprone-empty-catch): `general` raises it if it stands
    }
  }
  return general(x, op, dtype, axis, keepdims, where, initial, out, stream, device);
}

// It waits for the call's stream, whatever the array's library.
int64_t count_chosen(nb::handle condition, nb::handle stream) {
  const Call call("condition", condition, stream);
  const ReleasedGil released;
  return detail::reduced<int64_t>(call.device(), "count_nonzero", {call.input().view});
}

// By name: how many arrays each takes, its named tuple's fields, and its parameter's name and
// default.
nb::dict builtin_signatures() {
  nb::dict signatures;
  for (const detail::Builtin* builtin : detail::all_builtins()) {
    if (builtin->case_of != nullptr) continue;
    nb::list outputs;
    for (const std::string_view name : builtin->output_names) {
      if (name.starts_with("out.")) outputs.append(name.substr(name.find('.') + 1));
    }
    const bool has_parameter = builtin->parameter != nullptr;
    signatures[builtin->name] =
        nb::make_tuple(builtin->input_count(), nb::tuple(outputs),
                       has_parameter ? nb::cast(builtin->parameter) : nb::none(),
                       has_parameter ? nb::cast(builtin->default_parameter) : nb::none());
  }
  return signatures;
}

}  // namespace

void bind_functions(nb::module_& core) {
  detail::for_each_function([&]<class Function> {
    bind_function<Function>(core, std::make_index_sequence<Function::kArity + 3>{});
  });
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    core.def("fold", &fold, (static_cast<void>(I), nb::arg().none())..., kEntered);
  }(std::make_index_sequence<11>{});
  core.def("count_chosen", &count_chosen, nb::arg(), nb::arg().none(), kEntered);
  core.def("infer", &infer, kEntered);
  core.def("builtin_signatures", &builtin_signatures);
}

}  // namespace monofold::python
