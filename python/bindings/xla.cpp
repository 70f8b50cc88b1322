// What jax.jit calls; monofold/_jax_traced.py makes the calls. Their arrays have one rank and their
// axes count from the end, so that vmap has only to put an axis in front of each.
#include <monofold/error.hpp>
#include <monofold/reduce.hpp>
#include <monofold/scan.hpp>
#include <monofold/softmax.hpp>
#include <monofold/top_k.hpp>

#include <cmath>

#include "core/broadcast.hpp"
#include "core/builtins.hpp"
#include "core/checks.hpp"
#include "functions.hpp"
#include "operators.hpp"
#include "runtime/cuda/queue.hpp"
#include "xla_call.hpp"

namespace monofold::python {
namespace xla {
namespace {

// Their names have a space after each. NaN stands for no parameter.
std::vector<Op> operators(const Call& call) {
  std::vector<Op> ops;
  std::string_view names = call.text("ops");
  for (const double parameter : call.reals("parameters")) {
    const std::string_view name = names.substr(0, names.find(' '));
    ops.push_back(detail::Builtin::casting(std::isnan(parameter) ? Op(name) : Op(name, parameter)));
    names = names.substr(name.size() + 1);
  }
  return ops;
}

ScanOptions scan_options(const Call& call) {
  return {call.integer("exclusive") != 0, call.integer("reverse") != 0,
          call.integer("include_initial") != 0};
}

Axes axes(const Call& call) { return Dims(call.integers("axes")); }

void run_reduce(const Call& call) {
  reduce(call.device(), operators(call), call.inputs(), axes(call), call.outputs());
}

void run_scan(const Call& call) {
  scan(call.device(), operators(call), call.inputs(), call.integer("axis"), call.outputs(),
       scan_options(call));
}

// The inputs are b, and then a and initial unless they are numbers.
void run_linear_recurrence(const Call& call) {
  std::size_t taken = 1;
  const auto take = [&](std::string_view name) -> std::optional<ArrayOrNumber> {
    if (const std::optional<Number> number = call.number(name)) return *number;
    if (taken == call.inputs().size()) return std::nullopt;
    return call.inputs().at(taken++);
  };
  const ArrayOrNumber a = take("a").value();
  const std::optional<ArrayOrNumber> initial = take("initial");

  const OutputView& out = call.outputs().at(0);
  const ScanOptions options = scan_options(call);
  const int axis = detail::check_axis(call.integer("axis"), out.rank());
  // Under vmap, `initial` may be the only one with a whole batch.
  Dims shape = out.shape();
  shape[axis] -= options.include_initial ? 1 : 0;
  const InputView& b = call.inputs().at(0);
  const InputView both[] = {b, {out.data(), out.dtype(), shape, out.byte_strides()}};
  static constexpr const char* kNames[] = {"b", "out"};
  linear_recurrence(call.device(), a, detail::broadcast(both, kNames)[0], axis, out, initial,
                    options);
}

void run_softmax(const Call& call) {
  softmax(call.device(), call.inputs().at(0), axes(call), call.outputs().at(0));
}

void run_log_softmax(const Call& call) {
  log_softmax(call.device(), call.inputs().at(0), axes(call), call.outputs().at(0));
}

void run_top_k(const Call& call) {
  top_k(call.device(), call.inputs().at(0), call.integer("k"), call.integer("axis"),
        call.outputs().at(0), call.outputs().at(1),
        call.text("mode") == "smallest" ? TopKMode::smallest : TopKMode::largest);
}

// The result's bytes are the handle of the stream that XLA computes on.
void run_stream(const Call& call) {
  if (call.device().cuda() == nullptr) throw ValueError("the CPU has no stream");
  const detail::gpu::Queue queue(*call.device().cuda());
  const auto handle = reinterpret_cast<uint64_t>(queue.stream());
  detail::check_shape("out", call.outputs().at(0), {sizeof(handle)});
  queue.copy(call.outputs().at(0).data(), &handle, sizeof(handle));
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
  named["reduce"] = handlers<run_reduce>();
  named["scan"] = handlers<run_scan>();
  named["linear_recurrence"] = handlers<run_linear_recurrence>();
  named["softmax"] = handlers<run_softmax>();
  named["log_softmax"] = handlers<run_log_softmax>();
  named["top_k"] = handlers<run_top_k>();
  named["stream"] = handlers<run_stream>();
  return named;
}

}  // namespace
}  // namespace xla

void bind_xla(nb::module_& core) { core.def("xla_handlers", &xla::all_handlers); }

}  // namespace monofold::python
