#include <monofold/detail/plan/tuning.hpp>
#include <monofold/error.hpp>
#include <monofold/top_k.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/target.hpp"
#include "select/problem.hpp"

namespace monofold {

Dims detail::top_k_shape(const InputView& x, int64_t k, int64_t axis) {
  if (is_complex(x.dtype())) {
    throw TypeError(join("x has dtype ", x.dtype(), ", which top_k does not take"));
  }
  Dims shape = x.shape();
  int64_t& length = shape[check_axis(axis, x.rank())];
  if (k < 0) throw ValueError(join("k must not be negative, but is ", k));
  if (k > length) {
    throw ValueError(join("k is ", k, ", but axis ", axis, " of x has only ", length, " elements"));
  }
  length = k;
  return shape;
}

void top_k(const Device& device, const InputView& x, int64_t k, int64_t axis,
           const OutputView& values, const OutputView& indices, TopKMode mode) {
  using namespace detail;
  const Target target(device);
  if (mode != TopKMode::largest && mode != TopKMode::smallest) {
    throw ValueError(join("mode is ", static_cast<int>(mode), ", which names none"));
  }
  const Dims shape = top_k_shape(x, k, axis);
  const auto check_output = [&](std::string_view name, const OutputView& out) {
    check_shape(name, out, shape);
    check_distinct_elements(name, out);
    check_disjoint(name, out, "x", x);
    target.check_reaches(name, out);
  };
  target.check_reaches("x", x);
  check_dtype("out.values", values, x.dtype());
  check_output("out.values", values);
  check_index_dtype("out.indices", indices);
  check_indices_fit("out.indices", indices, x.shape()[check_axis(axis, x.rank())]);
  check_output("out.indices", indices);
  check_disjoint("out.indices", indices, "out.values", values);
  if (values.size() == 0) return;

  // As a scan's do, the outputs run along the axis.
  const OutputView outputs[] = {values, indices};
  DenseCopies copies(target);
  const TopKProblem problem{
      make_problem(Family::scan, {.state_bytes = 0, .any_order = true, .inputs = 1, .outputs = 2},
                   {&x, 1}, uint64_t{1} << check_axis(axis, x.rank()), outputs, copies),
      k, mode};
  const gpu::Queue* queue = target.queue();
  if (k > tuning().select_least_top_k) {
    queue != nullptr ? gpu::select_top_k(*queue, problem) : cpu::select_top_k(problem);
  } else {
    queue != nullptr ? gpu::top_k(*queue, problem) : cpu::top_k(problem);
  }
  copies.write_back();
}

}  // namespace monofold
