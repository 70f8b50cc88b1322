#include <monofold/error.hpp>

#include "core/message.hpp"
#include "core/steps.hpp"
#include "segments/table.hpp"
#include "sparse/cpu.hpp"
#include "sparse/cuda.hpp"
#include "sparse/function.hpp"

namespace monofold::detail {

void SampledVecdotFunction::infer_shape(Results& results) const {
  results.shape = {x_rows.size()};
  check_shape("x_rows", x_rows, results.shape);
  check_shape("y_rows", y_rows, results.shape);
  if (x.rank() != 2 || y.rank() != 2 || x.shape()[1] != y.shape()[1] ||
      (x_rows.size() > 0 && x.size() * y.size() == 0)) {
    throw ValueError(join("x and y must be matrices of one width, with elements, but have shapes ",
                          x.shape(), " and ", y.shape()));
  }
}

void SampledVecdotFunction::infer_types(Results& results) const {
  if (x.dtype() < DType::float32)
    throw TypeError(join("x has dtype ", x.dtype(), ", but must have floats of at least 32 bits"));
  check_dtype("y", y, x.dtype());
  check_integer_type("x_rows", x_rows);
  check_integer_type("y_rows", y_rows);
  results.add(x.dtype());
}

void SampledVecdotFunction::run(const Device& device, Outputs out) const {
  const Target target(device);
  target.check_reaches("x", x);
  target.check_reaches("y", y);
  check_vector(target, "x_rows", x_rows);
  check_vector(target, "y_rows", y_rows);
  check_vector(target, "out", out[0]);
  if (out[0].size() == 0) return;
  const SampledArrays arrays{{columns_of(x), x.shape()[0], integers_of(x_rows)},
                             {columns_of(y), y.shape()[0], integers_of(y_rows)},
                             x_rows.size(),
                             x.shape()[1],
                             static_cast<char*>(out[0].data()),
                             out[0].byte_strides()[0]};
  target.queue() != nullptr ? gpu::sampled_vecdot(*target.queue(), arrays, x.dtype())
                            : cpu::sampled_vecdot(arrays, x.dtype());
}

}  // namespace monofold::detail
