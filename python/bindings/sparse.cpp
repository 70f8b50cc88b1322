// Sparse matrices.
#include <monofold/error.hpp>

#include <ranges>

#include "functions.hpp"
#include "plan_arrays.hpp"
#include "product.hpp"
#include "result_types.hpp"
#include "sparse_matrix.hpp"

namespace monofold::python {
namespace {

// A matrix together with the arrays that it was made from.
struct OwningMatrix {
  CsrMatrix matrix;
  nb::object data;
  nb::object pattern_owners;
  nb::object owners;  // those, and that of the data
};

OwningMatrix build(const nb::str& format, nb::handle data, nb::handle first, nb::handle second,
                   nb::handle shape, bool validate, nb::handle stream) {
  const std::string name = format.c_str();
  const Call call("data", data, stream);
  const Array a = call.read(name == "coo" ? "row" : "indices", first);
  const Array b = call.read(name == "coo" ? "col" : "indptr", second);
  const Dims extents = parse_dims("shape", shape);
  const auto make = [&] {
    const nb::gil_scoped_release released;
    const InputView& values = call.input().view;
    if (name == "csr") return CsrMatrix(call.device(), values, a.view, b.view, extents, {validate});
    const auto convert = name == "coo" ? CsrMatrix::from_coo : CsrMatrix::from_csc;
    return convert(call.device(), values, a.view, b.view, extents, {validate});
  };
  const nb::tuple pattern_owners = nb::make_tuple(a.owner, b.owner);
  return {make(), nb::borrow(data), pattern_owners,
          nb::make_tuple(pattern_owners, call.input().owner)};
}

OwningMatrix with_data(const OwningMatrix& self, nb::handle data, nb::handle stream) {
  const Call call("data", data, stream);
  const auto make = [&] {
    const nb::gil_scoped_release released;
    return self.matrix.with_data(call.device(), call.input().view);
  };
  return {make(), nb::borrow(data), self.pattern_owners,
          nb::make_tuple(self.pattern_owners, call.input().owner)};
}

template <auto Derive>
OwningMatrix derive(const OwningMatrix& self, nb::handle stream) {
  const Call call("data", self.data, stream);
  const auto make = [&] {
    const nb::gil_scoped_release released;
    return (self.matrix.*Derive)(call.device());
  };
  return {make(), self.data, self.pattern_owners, self.owners};
}

// Each entry's row, column and value, in the order of the first `data`, as arrays like `like`, or
// if that is None like the data. The matrix is not a transpose.
nb::tuple entries(const OwningMatrix& self, nb::handle like) {
  const Call call("x", like.is_none() ? nb::handle(self.data) : like, nb::none());
  PlanArrays plan(call);
  const detail::SparseMatrix& matrix = detail::SparseMatrix::of(self.matrix);
  const detail::SparsePattern& pattern = *matrix.own;
  pattern.admit(plan.target(), "x");
  matrix.values.admit(plan.target(), "x");
  InputView arrays[] = {plan.rows_of_entries(pattern.offsets.array, self.matrix.nnz()),
                        pattern.indices.array, matrix.values.array};
  for (const detail::Held& order : std::views::reverse(pattern.orders)) {
    order.admit(plan.target(), "x");
    plan.undo(order.array, arrays);
  }
  return nb::make_tuple(plan.deliver(arrays[0], DType::int64),
                        plan.deliver(arrays[1], DType::int64),
                        plan.deliver(arrays[2], self.matrix.dtype()));
}

nb::object multiply(const OwningMatrix& self, nb::handle x, nb::handle alpha, nb::handle beta,
                    int semiring, nb::handle dtype, nb::handle out, nb::handle stream) {
  const Call call("x", x, stream);
  const InputView& input = call.input().view;
  const Number factors[] = {parse_number("alpha", alpha), parse_number("beta", beta)};
  const Dims shape = detail::product_shape(self.matrix, input);
  const auto ring = static_cast<Semiring>(semiring);
  const bool reads_out = !beta.equal(nb::int_(0));
  if (ring != Semiring::plus_times && (reads_out || !alpha.equal(nb::int_(1)))) {
    throw ValueError("alpha and beta are only for the semiring plus_times");
  }
  if (reads_out && out.is_none()) throw ValueError("beta is not 0, so out is needed");
  const Output result = call.output("out", out, shape, parse_chosen(dtype).value_or(input.dtype()));
  {
    const nb::gil_scoped_release released;
    if (ring == Semiring::plus_times) {
      spmv(call.device(), self.matrix, input, result.memory.view, factors[0], factors[1]);
    } else {
      spmv(call.device(), self.matrix, input, result.memory.view, ring);
    }
  }
  return call.deliver(result, out, self.owners);
}

}  // namespace

void bind_sparse(nb::module_& core) {
  const auto any = nb::arg().none();
  nb::class_<OwningMatrix>(core, "CsrMatrix")
      .def_static("build", &build, nb::arg(), any, any, any, any, nb::arg(), any)
      .def("with_data", &with_data, any, any)
      .def("transposed", &derive<&CsrMatrix::transposed>, any)
      .def("packed", &derive<&CsrMatrix::packed>, any)
      .def("entries", &entries, any)
      .def("multiply", &multiply, any, any, any, nb::arg(), any, any, any)
      .def_prop_ro("shape",
                   [](const OwningMatrix& self) {
                     return nb::make_tuple(self.matrix.rows(), self.matrix.columns());
                   })
      .def_prop_ro("nnz", [](const OwningMatrix& self) { return self.matrix.nnz(); })
      .def_prop_ro("dtype", [](const OwningMatrix& self) { return name_of(self.matrix.dtype()); });
}

}  // namespace monofold::python
