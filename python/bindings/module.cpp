// monofold._core. The package around it knows the array libraries; this knows only views.
#include <monofold/monofold.hpp>
#include <monofold/plan/tuning.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "array.hpp"
#include "builtins.hpp"
#include "checks.hpp"
#include "message.hpp"

namespace monofold::python {
namespace {

using detail::join;
using namespace nb::literals;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

Device device_of(const Array& array, uint64_t stream) {
  if (array.gpu == kOnCpu) return Cpu{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has handles only as integers
  return Cuda{.stream = reinterpret_cast<Stream>(stream), .ordinal = array.gpu};
}

const OutputView& output_view(const Array& out) {
  if (!out.writable) throw ValueError("out is read-only");
  return out.view;
}

Axes parse_axes(nb::handle axis) {
  return axis.is_none() ? Axes(all_axes) : Axes(parse_dims("axis", axis));
}

std::optional<DType> parse_chosen(std::optional<std::string_view> dtype) {
  return dtype ? std::optional(parse_dtype("dtype", *dtype)) : std::nullopt;
}

nb::list result_dtypes(std::string_view op, const Array& x, std::optional<std::string_view> dtype) {
  const detail::Builtin& builtin = detail::Builtin::of(op);
  nb::list names;
  for (int i = 0; i < builtin.output_count(); ++i) {
    names.append(name_of(builtin.result_type(i, x.view.dtype(), parse_chosen(dtype))));
  }
  return names;
}

nb::tuple reduced_shape(const Array& x, nb::handle axis, bool keepdims) {
  const detail::AxisSet axes = detail::check_axes(parse_axes(axis), x.view.rank());
  return to_tuple(detail::reduced_shape(x.view.shape(), axes, keepdims));
}

void reduce_arrays(std::string_view op, const Array& x, nb::handle axis, const nb::list& outputs,
                   uint64_t stream) {
  const Axes axes = parse_axes(axis);
  std::vector<OutputView> views;
  views.reserve(outputs.size());
  for (const nb::handle out : outputs) views.push_back(output_view(nb::cast<const Array&>(out)));
  const nb::gil_scoped_release released;
  reduce(device_of(x, stream), op, x.view, axes, views);
}

void cumsum_array(const Array& x, nb::handle axis, const Array& out, uint64_t stream) {
  if (nb::isinstance<nb::tuple>(axis)) throw TypeError("axis must be one integer");
  const int64_t given = axis.is_none() ? 0 : parse_dims("axis", axis)[0];
  const int checked = x.view.rank() == 1 ? detail::check_axis(given, 1) : 0;
  const nb::gil_scoped_release released;
  cumsum(device_of(x, stream), x.view, checked, output_view(out));
}

// Python objects may be shared between threads, and calls run without the GIL.
struct SharedAccumulator {
  explicit SharedAccumulator(std::string_view op) : accumulator(op) {}

  Accumulator accumulator;
  std::mutex mutex;
};

void set_tuning(std::string_view name, int value) {
#define MONOFOLD_SET_IF_NAMED(field, initial) \
  if (name == #field) {                       \
    detail::tuning().field = value;           \
    return;                                   \
  }
  MONOFOLD_TUNING(MONOFOLD_SET_IF_NAMED)
#undef MONOFOLD_SET_IF_NAMED
  throw ValueError(join("no tuning parameter is called ", name));
}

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

void bind_arrays(nb::module_& core) {
  nb::class_<Array>(core, "Array")
      .def_ro("gpu", &Array::gpu)
      .def_prop_ro("dtype", [](const Array& array) { return name_of(array.view.dtype()); })
      .def_prop_ro("shape", [](const Array& array) { return to_tuple(array.view.shape()); });
  core.def("from_pointer", &from_pointer);
  core.def("from_buffer", &from_buffer);
  core.def("from_dlpack", &from_dlpack);
}

void bind_dense(nb::module_& core) {
  core.def("result_dtypes", &result_dtypes, "op"_a, "x"_a, "dtype"_a.none());
  core.def("reduced_shape", &reduced_shape, "x"_a, "axis"_a.none(), "keepdims"_a);
  core.def("reduce", &reduce_arrays, "op"_a, "x"_a, "axis"_a.none(), "outputs"_a, "stream"_a);
  core.def("cumsum", &cumsum_array, "x"_a, "axis"_a.none(), "out"_a, "stream"_a);
  nb::class_<SharedAccumulator>(core, "Accumulator")
      .def(nb::init<std::string_view>())
      .def(
          "scan",
          [](SharedAccumulator& self, const Array& chunk, const Array& out, uint64_t stream) {
            const std::lock_guard lock(self.mutex);
            self.accumulator.scan(device_of(chunk, stream), chunk.view, output_view(out));
          },
          WithoutGil())
      .def(
          "count",
          [](SharedAccumulator& self) {
            const std::lock_guard lock(self.mutex);
            return self.accumulator.count();
          },
          WithoutGil());
}

void bind_sparse(nb::module_& core) {
  nb::class_<CsrMatrix>(core, "CsrMatrix")
      .def("__init__",
           [](CsrMatrix* self, const Array& data, const Array& indices, const Array& indptr,
              nb::handle shape, uint64_t stream) {
             const Dims dims = parse_dims("shape", shape);
             const nb::gil_scoped_release released;
             new (self)
                 CsrMatrix(device_of(data, stream), data.view, indices.view, indptr.view, dims);
           })
      .def_prop_ro(
          "shape",
          [](const CsrMatrix& self) { return nb::make_tuple(self.rows(), self.columns()); })
      .def_prop_ro("nnz", &CsrMatrix::nnz)
      .def(
          "multiply",
          [](const CsrMatrix& self, const Array& x, const Array& out, double alpha, double beta,
             uint64_t stream) {
            spmv(device_of(x, stream), self, x.view, output_view(out), alpha, beta);
          },
          WithoutGil());
}

}  // namespace
}  // namespace monofold::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro
NB_MODULE(_core, core) {
  using namespace monofold;
  using namespace monofold::python;
  core.attr("version") = MONOFOLD_VERSION;
  nb::register_exception_translator(translate_errors);
  bind_arrays(core);
  bind_dense(core);
  bind_sparse(core);
  core.def("cuda_available", &cuda_available, WithoutGil());
  core.def("get_num_threads", &get_num_threads);
  core.def("set_num_threads", &set_num_threads);
  core.def("set_tuning", &set_tuning);
  core.def("reset_tuning", [] { detail::tuning() = {}; });
}
