// Sparse matrices.
#include <monofold/error.hpp>

#include <ranges>

#include "parts.hpp"
#include "plan_arrays.hpp"
#include "reader.hpp"
#include "shared_plans.hpp"
#include "sparse/function.hpp"
#include "sparse/matrix.hpp"
#include "watched_positions.hpp"

namespace monofold::python {
namespace {

using detail::SparseMatrix;

// A matrix together with the array of its values.
class OwningMatrix {
 public:
  OwningMatrix(const CsrMatrix& matrix, const Call& call, nb::handle data,
               std::shared_ptr<const WatchedPositions> watched = {})
      : matrix_(matrix), data_(nb::borrow(data)), watched_(std::move(watched)) {
    if (SparseMatrix::of(matrix).values.storage) return;
    values_ = call.input();
    library_ = &call.library();
    home_ = call.own_stream();
  }

  static OwningMatrix build(const nb::str& format, nb::handle data, nb::handle first,
                            nb::handle second, nb::handle shape, bool validate, nb::handle stream) {
    const std::string name = format.c_str();
    const Call call("data", data, stream);
    const Array a = call.read(name == "coo" ? "row" : "indices", first);
    const Array b = call.read(name == "coo" ? "col" : "indptr", second);
    const Dims extents = parse_dims("shape", shape);
    const CsrMatrix matrix = released([&] {
      const InputView& values = call.input().view;
      if (name == "csr")
        return CsrMatrix(call.device(), values, a.view, b.view, extents, {validate});
      const auto convert = name == "coo" ? CsrMatrix::from_coo : CsrMatrix::from_csc;
      return convert(call.device(), values, a.view, b.view, extents, {validate});
    });
    const Library &of_a = library_of(first), &of_b = library_of(second);
    const bool is_watched = name == "csr" && call.gpu() == kOnCpu && call.library().is_mutable() &&
                            of_a.is_mutable() && of_b.is_mutable();
    return {matrix, call, data,
            is_watched ? std::make_shared<WatchedPositions>(*SparseMatrix::of(matrix).own,
                                                            Given{a, &of_a}, Given{b, &of_b})
                       : nullptr};
  }

  const CsrMatrix& matrix() const { return matrix_; }
  bool is_rearranged() const { return watched_ && watched_->is_rearranged(); }

  OwningMatrix with_data(nb::handle data, nb::handle stream) const {
    const Call call("data", data, stream);
    const InputView& values = call.input().view;
    const bool is_same = data.is(data_) || (values_ && values_->view.data() == values.data());
    return {released([&] { return matrix_.with_data(call.device(), values); }), call, data,
            is_same ? watched_ : nullptr};
  }

  OwningMatrix transposed(nb::handle stream) const {
    const Call call("data", data_, stream);
    OwningMatrix other = *this;
    const CsrMatrix matrix = matrix_;
    other.matrix_ = released([&] { return matrix.transposed(call.device()); });
    return other;
  }

  OwningMatrix packed(nb::handle stream) {
    if (!SparseMatrix::of(matrix_).transposed) return *this;
    const Call call("data", data_, stream);
    const Current now = current(call);
    return {released([&] { return now.matrix.packed(call.device()); }), call, data_};
  }

  // New arrays of `indices` and `indptr`. The matrix is not a transpose.
  nb::tuple positions() const {
    const Call call("data", data_, nb::none());
    const PlanArrays plan(call);
    const detail::SparsePattern& pattern = *SparseMatrix::of(matrix_).own;
    pattern.admit(plan.target(), "data");
    const InputView& indices = pattern.indices.array;
    const DType dtype = indices.dtype() == DType::int32 ? DType::int32 : DType::int64;
    return nb::make_tuple(plan.deliver(indices, dtype),
                          plan.deliver(pattern.offsets.array, DType::int64));
  }

  // Each entry's row, column and value, in the order of the first `data`, as arrays like `like`, or
  // if that is None like the data. The matrix is not a transpose.
  nb::tuple entries(nb::handle like) {
    const Call call("x", like.is_none() ? nb::handle(data_) : like, nb::none());
    PlanArrays plan(call);
    SparseMatrix::of(matrix_).own->admit(plan.target(), "x");
    const Current now = current(call);
    const SparseMatrix& matrix = SparseMatrix::of(now.matrix);
    const detail::SparsePattern& pattern = *matrix.own;
    matrix.values.admit(plan.target(), "x");
    InputView arrays[] = {plan.rows_of_entries(pattern.offsets.array, matrix_.nnz()),
                          pattern.indices.array, matrix.values.array};
    for (const detail::Held& order : std::views::reverse(pattern.orders)) {
      order.admit(plan.target(), "x");
      plan.undo(order.array, arrays);
    }
    return nb::make_tuple(plan.deliver(arrays[0], DType::int64),
                          plan.deliver(arrays[1], DType::int64),
                          plan.deliver(arrays[2], matrix_.dtype()));
  }

  SharedPlan* share(int64_t key) const {
    return new SharedPlan(key, library_of(data_).gpu_of("data", data_), matrix_);
  }

  // Copies, since another thread may replace the members once the GIL is released.
  struct Current {
    CsrMatrix matrix;
    nb::object owner;
  };

  // The matrix with its values where they are now, which are then safe for the call to read.
  Current current(const Call& call) {
    if (!values_) return {matrix_, {}};
    if (is_rearranged()) {
      throw ValueError(
          "the matrix's arrays have been sorted or pruned in place since it was built: build it "
          "again");
    }
    const bool is_stale = values_->is_copy || library_->has_moved("data", *values_);
    if (is_stale || !call.is_plain_for(*library_)) {
      Array values = call.read("data", data_);
      if (is_stale) {
        matrix_ = matrix_.with_data(call.device(), values.view);
        values_ = std::move(values);
      }
    }
    call.hold(values_->owner, home_);
    return {matrix_, values_->owner};
  }

 private:
  CsrMatrix matrix_;
  nb::object data_;
  std::shared_ptr<const WatchedPositions> watched_;
  // These three are set unless the matrix has a copy of the values.
  std::optional<Array> values_;
  const Library* library_ = nullptr;
  uint64_t home_ = 0;  // the stream on which that library would reuse their memory
};

}  // namespace

// Takes the class below. Inference reads only a `shape` and a `dtype`.
detail::MatrixArgument Reader::matrix() {
  const nb::handle value = *next_++;
  if (!has_shapes_) return {};
  if (!is_call_) {
    const Dims shape = parse_dims("shape", value.attr("shape"));
    return {shape[0], shape[1], parse_dtype("data", value.attr("dtype"))};
  }
  const OwningMatrix::Current now = nb::cast<OwningMatrix&>(value).current(call());
  if (now.owner.is_valid()) hold(now.owner);
  elements_ *= static_cast<double>(1 + now.matrix.rows() + now.matrix.nnz());
  return detail::argument_of(matrix_.emplace(now.matrix));
}

void bind_sparse(nb::module_& core) {
  const auto any = nb::arg().none();
  nb::class_<OwningMatrix>(core, "CsrMatrix")
      .def_static("build", &OwningMatrix::build, nb::arg(), any, any, any, any, nb::arg(), any,
                  kEntered)
      .def("with_data", &OwningMatrix::with_data, any, any, kEntered)
      .def("transposed", &OwningMatrix::transposed, any, kEntered)
      .def("packed", &OwningMatrix::packed, any, kEntered)
      .def("positions", &OwningMatrix::positions, kEntered)
      .def("entries", &OwningMatrix::entries, any, kEntered)
      .def("share", &OwningMatrix::share, kEntered)
      .def("is_rearranged", &OwningMatrix::is_rearranged)
      .def_prop_ro("shape",
                   [](const OwningMatrix& self) {
                     return nb::make_tuple(self.matrix().rows(), self.matrix().columns());
                   })
      .def_prop_ro("nnz", [](const OwningMatrix& self) { return self.matrix().nnz(); })
      .def_prop_ro("dtype",
                   [](const OwningMatrix& self) { return name_of(self.matrix().dtype()); });
}

}  // namespace monofold::python
