#include "elementwise/api.hpp"
#include "core/message.hpp"
#include "core/storage.hpp"
#include "matmul/function.hpp"
#include "matmul/product.hpp"
#include "rowwise/call.hpp"
#include "softmax/form.hpp"

namespace monofold {
namespace detail {
namespace {

// The factors as stacks of matrices, and the axes of their product that the result has.
struct Factors {
  Factors(const InputView& given_a, const InputView& given_b)
      : a(as_matrix("a", given_a, 1)), b(as_matrix("b", given_b, 0)) {
    const int64_t depth = a.shape()[a.rank() - 1];
    if (depth != b.shape()[b.rank() - 2]) {
      throw ValueError(join("a has shape ", given_a.shape(), " and b has shape ", given_b.shape(),
                            ", so rows of ", depth, " would meet columns of ",
                            b.shape()[b.rank() - 2]));
    }
    static constexpr const char* kNames[] = {"the stack of a", "the stack of b"};
    const Dims batch = batch_shape(std::array{a, b}, kNames);
    shape = with_matrix(batch, a.shape()[a.rank() - 2], b.shape()[b.rank() - 1]);
    a = broadcast_to(a, with_matrix(batch, shape[batch.size()], depth));
    b = broadcast_to(b, with_matrix(batch, depth, shape[batch.size() + 1]));
    lacking[batch.size()] = given_a.rank() == 1;
    lacking[batch.size() + 1] = given_b.rank() == 1;
  }

  static InputView as_matrix(const char* name, const InputView& array, int axis) {
    if (array.rank() == 0) throw ValueError(join(name, " is one number, but must have an axis"));
    return array.rank() > 1 ? array : with_axes(array, {1, 1}, uint64_t{1} << axis);
  }

  Dims result_shape() const { return reduced_shape(shape, lacking, false); }

  InputView a;
  InputView b;
  Dims shape;
  AxisSet lacking;
};

}  // namespace

void MatmulFunction::infer_shape(Results& results) const {
  results.shape = Factors(a, b).result_shape();
}

void MatmulFunction::infer_types(Results& results) const {
  check_factor("a", a);
  check_factor("b", b);
  results.add(floating_result("a", promote(a.dtype(), b.dtype()), chosen));
}

}  // namespace detail

void matmul(const Device& device, const InputView& a, const InputView& b, const OutputView& out) {
  using namespace detail;
  const Target target(device);
  const Factors given(a, b);
  check_factor("a", a);
  check_factor("b", b);
  check_factor("out", out);
  check_shape("out", out, given.result_shape());
  check_distinct_elements("out", out);
  target.check_reaches("out", out);
  check_real_input(target, "a", a, out);
  check_real_input(target, "b", b, out);
  const InputView whole = with_axes(out, given.shape, ~given.lacking);
  const OutputView results(out.data(), out.dtype(), whole.shape(), whole.byte_strides());
  if (promote(promote(a.dtype(), b.dtype()), out.dtype()) == out.dtype()) {
    return multiply_stacks(target, given.a, given.b, results);
  }

  // Kernels only widen their elements.
  Storage storage(target, Storage::Life::call);
  const auto narrowed = [&](const InputView& array) {
    OutputView copy(storage.vector(target, out.dtype(), array.size()).data(), out.dtype(),
                    array.shape(),
                    dense_byte_strides(array.shape(), out.dtype(), Order::row_major));
    elementwise(device, "cast", {&array, 1}, copy);
    return copy;
  };
  const Factors cast(narrowed(a), narrowed(b));
  multiply_stacks(target, cast.a, cast.b, results);
}

}  // namespace monofold
