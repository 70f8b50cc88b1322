// Sparse matrices.
#include <monofold/monofold.hpp>

#include "call.hpp"
#include "functions.hpp"

namespace monofold::python {
namespace {

// A matrix together with the arrays that it refers to.
class OwningCsrMatrix {
 public:
  OwningCsrMatrix(nb::handle data, nb::handle indices, nb::handle indptr, nb::handle shape,
                  nb::handle stream)
      : data_(nb::borrow(data)),
        matrix_(build(indices, indptr, parse_dims("shape", shape), stream)) {}

  const CsrMatrix& matrix() const { return matrix_; }

  nb::object multiply(nb::handle x, double alpha, double beta, nb::handle out,
                      nb::handle stream) const {
    const Call call("x", x, stream);
    call.library().check_no_gradient("x", x);
    library_of(data_).check_no_gradient("data", data_);
    const Output result = call.output("out", out, {matrix_.rows()}, matrix_.dtype());
    {
      const nb::gil_scoped_release released;
      spmv(call.device(), matrix_, call.input().view, result.memory.view, alpha, beta);
    }
    return call.deliver(result, out, owners_);
  }

 private:
  CsrMatrix build(nb::handle indices, nb::handle indptr, const Dims& shape, nb::handle stream) {
    const Call call("data", data_, stream);
    const Array columns = call.read("indices", indices);
    const Array offsets = call.read("indptr", indptr);
    owners_ = nb::make_tuple(call.input().owner, columns.owner, offsets.owner);
    const nb::gil_scoped_release released;
    return {call.device(), call.input().view, columns.view, offsets.view, shape};
  }

  nb::object data_;
  nb::object owners_;
  CsrMatrix matrix_;
};

}  // namespace

void bind_sparse(nb::module_& core) {
  const auto any = nb::arg().none();
  nb::class_<OwningCsrMatrix>(core, "CsrMatrix")
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle, nb::handle>(), any, any, any,
           any, any)
      .def("multiply", &OwningCsrMatrix::multiply, any, nb::arg(), nb::arg(), any, any)
      .def_prop_ro("shape",
                   [](const OwningCsrMatrix& self) {
                     return nb::make_tuple(self.matrix().rows(), self.matrix().columns());
                   })
      .def_prop_ro("nnz", [](const OwningCsrMatrix& self) { return self.matrix().nnz(); })
      .def_prop_ro("dtype",
                   [](const OwningCsrMatrix& self) { return name_of(self.matrix().dtype()); });
}

}  // namespace monofold::python
