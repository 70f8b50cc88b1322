// monofold._core, which the package wraps with signatures and documentation.
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/device.hpp>
#include <monofold/error.hpp>

#include <nanobind/stl/string_view.h>

#include "call.hpp"
#include "core/message.hpp"
#include "parts.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

void set_tuning(std::string_view name, int value) {
#define MONOFOLD_SET_IF_NAMED(field, initial) \
  if (name == #field) {                       \
    detail::tuning().field = value;           \
    return;                                   \
  }
  MONOFOLD_TUNING(MONOFOLD_SET_IF_NAMED)
#undef MONOFOLD_SET_IF_NAMED
  throw ValueError(detail::join("no tuning parameter is called ", name));
}

void order_streams(int gpu, nb::handle earlier, nb::handle later) {
  const detail::gpu::Queue queue(Cuda{.stream = to_stream(parse_stream(earlier)), .ordinal = gpu});
  queue.precede(to_stream(parse_stream(later)));
}

// Orders and holds arrays as a call on the stream does, for work that Python puts there meanwhile.
class UsedOnStream {
 public:
  UsedOnStream(const nb::list& arrays, nb::handle stream)
      : arrays_(arrays), stream_(nb::borrow(stream)) {}

  void enter() {
    auto call = std::make_unique<Call>("x", arrays_[0], stream_);
    for (std::size_t i = 1; i < arrays_.size(); ++i) call->read("an array", arrays_[i]);
    call_ = std::move(call);
  }

  void exit(const nb::args& /*exception*/) { call_.reset(); }

 private:
  nb::list arrays_;
  nb::object stream_;
  std::unique_ptr<Call> call_;
};

void translate_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const AxisError& error) {
    const nb::object type = nb::module_::import_("numpy.exceptions").attr("AxisError");
    PyErr_SetString(type.ptr(), error.what());
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const OutOfMemory& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  }
}

}  // namespace
}  // namespace monofold::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro
NB_MODULE(_core, core) {
  using namespace monofold;
  using namespace monofold::python;
  core.attr("version") = MONOFOLD_VERSION;
  // PyTorch's compiled graphs may hold plans until after the interpreter has ended.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_errors);
  watch_for_exit();
  set_lender();
  bind_user_operators(core);
  bind_info(core);
  bind_functions(core);
  bind_accumulator(core);
  bind_segments(core);
  bind_sparse(core);
  bind_xla(core);
  core.def("set_hooks", [](nb::handle given) { hooks = given.inc_ref(); });
  core.def(
      "adapter_for",
      [](const nb::tuple& arrays) {
        const nb::handle found = adapter_for(arrays);
        return found.is_valid() ? nb::borrow(found) : nb::none();
      },
      kEntered);
  core.def("cuda_available", &cuda_available, nb::call_guard<Entered, ReleasedGil>());
  core.def("get_num_threads", &get_num_threads);
  core.def("set_num_threads", &set_num_threads);
  core.def("get_cpu_isa", &get_cpu_isa);
  core.def("set_cpu_isa", &set_cpu_isa);
  core.def("order_streams", &order_streams);
  nb::class_<UsedOnStream>(core, "UsedOnStream")
      .def(nb::init<const nb::list&, nb::handle>())
      .def("__enter__", &UsedOnStream::enter, kEntered)
      .def("__exit__", &UsedOnStream::exit, kEntered);
  core.def(
      "hold", [](nb::handle like, nb::handle owner) { Call("x", like, nb::none()).hold(owner); },
      kEntered);
  core.def("scratch_bytes_taken", [] { return detail::gpu::scratch_bytes_taken; });
  core.def("plan_bytes_held", [] { return detail::gpu::plan_bytes_held; });
  core.def("set_tuning", &set_tuning);
  core.def("reset_tuning", [] { detail::tuning() = {}; });
}
