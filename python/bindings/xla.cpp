// What jax.jit calls: one handler, whose first argument names a descriptor.
#include <monofold/error.hpp>

#include "core/message.hpp"
#include "functions.hpp"
#include "parts.hpp"
#include "runtime/cuda/queue.hpp"
#include "xla_call.hpp"

namespace monofold::python {
namespace xla {
namespace {

void run_function(Call& call) {
  const std::string_view name = call.text("name");
  bool is_known = false;
  detail::for_each_function([&]<class Descriptor> {
    if (name != Descriptor::kName) return;
    is_known = true;
    Descriptor(call).run(call.device(), call.outputs());
  });
  if (!is_known) throw ValueError(detail::join("no function is called ", name));
}

// The result's bytes are the handle of the stream that XLA computes on.
void run_stream(Call& call) {
  if (call.device().cuda() == nullptr) throw ValueError("the CPU has no stream");
  const detail::gpu::Queue queue(*call.device().cuda());
  const auto handle = reinterpret_cast<uint64_t>(queue.stream());
  detail::check_shape("out", call.outputs()[0], {sizeof(handle)});
  queue.copy(call.outputs()[0].data(), &handle, sizeof(handle));
  queue.wait();
}

template <Function* Run, bool OnGpu>
Error* handler(Frame* frame) {
  return handle(*frame, OnGpu, Run);
}

nb::capsule capsule_of(Error* (*function)(Frame*)) {
  void* address = reinterpret_cast<void*>(function);
  return {address};
}

// For the CPU, and for CUDA.
template <Function* Run>
nb::tuple handlers() {
  return nb::make_tuple(capsule_of(&handler<Run, false>), capsule_of(&handler<Run, true>));
}

nb::dict all_handlers() {
  nb::dict named;
  named["function"] = handlers<run_function>();
  named["stream"] = handlers<run_stream>();
  return named;
}

}  // namespace
}  // namespace xla

void bind_xla(nb::module_& core) {
  core.def("xla_handlers", &xla::all_handlers);
  const nb::class_<SharedPlan> shared(core, "SharedPlan");
}

}  // namespace monofold::python
