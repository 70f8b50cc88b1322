// What monofold/_operator.py and its helpers need of the library.
#include "user_operators.hpp"

#include <monofold/detail/cpu/module.hpp>
#include <monofold/ops/parts/from_source.hpp>
#include <monofold/user_operator.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <set>

#include "call.hpp"
#include "core/broadcast.hpp"
#include "library.hpp"
#include "parts.hpp"
#include "runtime/cuda/disk_cache.hpp"
#include "runtime/cuda/embedded_headers.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::python {
namespace {

using detail::SourceDescription;
using Names = std::vector<std::string_view>;

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

// A copy that lives as long as the process. The caller holds the GIL.
const char* lasting(const std::string& text) {
  static auto& texts = *new std::set<std::string>;
  return texts.insert(text).first->c_str();
}

DType common_type(const Names& dtypes) {
  DType common = dtype_named("x", dtypes.at(0));
  for (const std::string_view name : dtypes)
    common = detail::promote(common, dtype_named("x", name));
  return common;
}

SourceDescription find_description(const nb::bytes& binary) {
  const uint64_t mark = SourceDescription::kMark;
  const std::string_view mark_bytes(reinterpret_cast<const char*>(&mark), sizeof(mark));
  const std::size_t at = view_of(binary).find(mark_bytes);
  SourceDescription description{};
  if (at == std::string_view::npos || at + sizeof(description) > binary.size() ||
      at != view_of(binary).rfind(mark_bytes)) {
    throw Error("the compiler's output does not describe the operator");
  }
  std::memcpy(&description, binary.c_str() + at, sizeof(description));
  return description;
}

Names type_names(const SourceDescription& source, int first, int count) {
  Names names;
  for (int i = 0; i < count; ++i) {
    names.emplace_back(name_of(static_cast<DType>(source.op.types[first + i])));
  }
  return names;
}

// The fields of a monofold._source.Description.
nb::tuple describe_binary(const nb::bytes& binary) {
  const SourceDescription source = find_description(binary);
  const detail::OperatorFacts& facts = source.op.facts;
  nb::list parameters;
  for (const auto [type, offset] : source.parameters) {
    parameters.append(nb::make_tuple(name_of(static_cast<DType>(type)), offset));
  }
  return nb::make_tuple(type_names(source, 0, facts.inputs),
                        type_names(source, facts.inputs, facts.outputs), facts.any_order,
                        source.op.bytes, parameters);
}

// `opener` is the address of a module's OpenModule function, or 0 for the GPU.
nb::capsule adopt(const nb::bytes& binary, const std::string& name, const Names& dtypes,
                  std::optional<std::string_view> chosen, const std::string& definition,
                  const std::string& type, uint64_t opener) {
  const SourceDescription source = find_description(binary);
  detail::UserOperator user{lasting(name), source.op, {}};
  if (chosen) user.cast = dtype_named("dtype", *chosen);
  const DType elements = user.cast.value_or(common_type(dtypes));
  const bool narrows = source.is_template && is_float(elements) && size_of(elements) == 2;
  const auto inputs = static_cast<std::size_t>(source.op.facts.inputs);
  for (std::size_t i = 0; i < user.stored.size(); ++i) {
    user.stored[i] = static_cast<DType>(source.op.types[i]);
    if (i < std::min(inputs, dtypes.size())) user.stored[i] = dtype_named("x", dtypes[i]);
    if (i >= inputs && narrows && user.stored[i] == DType::float32) user.stored[i] = elements;
  }
  if (opener != 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has addresses only as integers
    reinterpret_cast<detail::cpu::OpenModule>(opener)(detail::cpu::Lent{}, &user.cpu);
  } else {
    user.definition = lasting(definition);
    user.type = lasting(type);
  }
  return nb::capsule(&detail::adopt(user));
}

// Machine code, even for a GPU that is newer than NVRTC.
nb::bytes compile_for_gpu(const std::string& source, int gpu) {
  namespace runtime = detail::gpu;
  std::string binary;
  {
    const ReleasedGil released;
    runtime::CompileTarget target = runtime::Queue(Cuda{.ordinal = gpu}).context().target;
    target.architecture = runtime::nearest_architecture(target.architecture);
    binary = runtime::compile_cached(source, target);
  }
  return to_bytes(binary);
}

nb::dict headers() {
  const detail::gpu::EmbeddedHeaders embedded = detail::gpu::embedded_headers();
  nb::dict texts;
  for (std::size_t i = 0; i < embedded.names.size(); ++i) {
    texts[embedded.names[i]] = embedded.texts[i];
  }
  return texts;
}

}  // namespace

bool is_user_operator(nb::handle op) {
  if (nb::isinstance<nb::str>(op)) return false;
  static const nb::handle kOperator = hook("Operator");
  return PyType_IsSubtype(Py_TYPE(op.ptr()), reinterpret_cast<PyTypeObject*>(kOperator.ptr())) != 0;
}

Op bind_operator(nb::handle op, std::span<const InputView> inputs, std::optional<DType> chosen,
                 const Device& device) {
  static const nb::handle kBind = interned("_bind");
  nb::list dtypes;
  for (const InputView& input : inputs) dtypes.append(name_of(input.dtype()));
  const nb::object bound = op.attr(kBind)(
      nb::tuple(dtypes), chosen ? nb::cast(name_of(*chosen)) : nb::none(), gpu_of(device));
  return detail::make_op(
      *static_cast<const detail::Builtin*>(nb::cast<nb::capsule>(bound[0]).data()),
      nb::cast<nb::bytes>(bound[1]).c_str());
}

void bind_user_operators(nb::module_& core) {
  const nb::exception<detail::gpu::CompileFailure> failure(core, "CompileFailure",
                                                           PyExc_RuntimeError);
  core.def("describe", &describe_binary);
  core.def("adopt", &adopt, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg());
  core.def("common_type", [](const Names& dtypes) { return name_of(common_type(dtypes)); });
  core.def("spelling",
           [](std::string_view dtype) { return detail::facts(dtype_named("x", dtype)).spelling; });
  core.def("compile_for_gpu", &compile_for_gpu, kEntered);
  core.def("headers", &headers);
  core.attr("headers_digest") = detail::gpu::embedded_headers().digest;
  core.def("load_from_cache", [](const std::string& key) -> std::optional<nb::bytes> {
    const std::optional<std::string> binary = detail::gpu::load_from_cache(key);
    return binary ? std::optional(to_bytes(*binary)) : std::nullopt;
  });
  core.def("store_in_cache", [](const std::string& key, const nb::bytes& binary) {
    detail::gpu::store_in_cache(key, std::string(view_of(binary)));
  });
}

}  // namespace monofold::python
