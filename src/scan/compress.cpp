#include "scan/compress.hpp"

#include <monofold/scatter.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/steps.hpp"

namespace monofold {
namespace detail {
namespace {

// With so many elements along the axis.
Dims compressed_shape(const InputView& condition, const InputView& x, std::optional<int64_t> axis,
                      int64_t size) {
  check_dtype("condition", condition, DType::boolean);
  if (condition.rank() != 1 && (axis || !(condition.shape() == x.shape()))) {
    throw ValueError(join("condition has shape ", condition.shape(), ", but must be a vector",
                          axis ? "" : ", or have the shape of x"));
  }
  Dims shape = axis ? x.shape() : Dims(x.size());
  int64_t& length = shape[axis ? check_axis(*axis, x.rank()) : 0];
  if (condition.size() > length) {
    throw ValueError(join("condition has ", condition.size(), " elements, but x has only ", length,
                          axis ? " along the axis" : ""));
  }
  if (size < 0) throw ValueError(join("size must not be negative, but is ", size));
  length = size;
  return shape;
}

InCOrder in_c_order(const InputView& array, DenseCopies& copies) {
  const Problem whole = make_problem(Family::reduce, {0, false, 1, 0}, {&array, 1},
                                     check_axes(all_axes, array.rank()), {}, copies);
  InCOrder flat{whole.arrays.operands[0].data, whole.arrays.layout.folded, {}};
  std::ranges::copy(whole.arrays.operands[0].folded_strides, flat.strides);
  return flat;
}

// With no x, the results are positions.
void compact(const Target& target, const InputView& condition, const InputView* x,
             const OutputView& out, const OutputView& count, bool pads) {
  DenseCopies copies(target);
  Compaction call{in_c_order(condition, copies),
                  {},
                  size_of(out.dtype()),
                  static_cast<char*>(out.data()),
                  out.byte_strides()[0],
                  out.size(),
                  static_cast<char*>(count.data())};
  if (x != nullptr) call.x = in_c_order(*x, copies);
  // An empty array may have no address.
  if (x != nullptr && x->size() == 0) call.x.data = call.count;
  target.queue() != nullptr ? gpu::compress(*target.queue(), call) : cpu::compress(call);
  if (!pads) return;
  const int64_t steps = min<int64_t>(out.size(), target.queue() != nullptr ? 1 << 17 : 1);
  for_each(target, steps, PadResults{call, steps},
           "#include <monofold/detail/scan/compaction.hpp>\n");
}

void compress_on(const Device& device, const Target& target, const InputView& condition,
                 const InputView& x, const OutputView& out, const OutputView& count,
                 const CompressOptions& options) {
  const int axis = options.axis ? check_axis(*options.axis, x.rank()) : 0;
  const int64_t size = axis < out.rank() ? out.shape()[axis] : 0;
  check_shape("out", out, compressed_shape(condition, x, options.axis, size));
  check_dtype("out", out, x.dtype());
  check_distinct_elements("out", out);
  target.check_reaches("out", out);
  for (const auto& [name, input] : {std::pair("condition", &condition), std::pair("x", &x)}) {
    target.check_reaches(name, *input);
    check_disjoint("out", out, name, *input);
    check_disjoint("count", count, name, *input);
  }
  check_disjoint("count", count, "out", out);
  if (!options.axis || x.rank() == 1)
    return compact(target, condition, &x, out, count, options.pads || options.axis);

  Storage storage(target, Storage::Life::call);
  const OutputView positions = storage.vector(target, DType::int64, size);
  compact(target, condition, nullptr, positions, count, true);
  take(device, x, positions, out, {axis, -1, false});
}

}  // namespace

void CompressFunction::infer_shape(Results& results) const {
  results.shape = compressed_shape(condition, x, options.axis, size);
}

void CompressFunction::run(const Device& device, Outputs out) const {
  const Target target(device);
  Storage storage(target, Storage::Life::call);
  const bool is_flat = x.rank() == 1 && options.axis && check_axis(*options.axis, 1) == 0;
  compress_on(device, target, condition, x, out[0], storage.vector(target, DType::int64, 1),
              {is_flat ? std::nullopt : options.axis, options.pads});
}

}  // namespace detail

void compress(const Device& device, const InputView& condition, const InputView& x,
              const OutputView& out, const OutputView& count, const CompressOptions& options) {
  const detail::Target target(device);
  detail::check_dtype("count", count, DType::int64);
  if (count.size() != 1) detail::check_shape("count", count, {});
  target.check_reaches("count", count);
  detail::compress_on(device, target, condition, x, out, count, options);
}

int64_t compress(const Device& device, const InputView& condition, const InputView& x,
                 const OutputView& out, const CompressOptions& options) {
  const detail::Target target(device);
  if (target.queue() != nullptr)
    target.queue()->refuse_capture("a compress that returns its count");
  detail::Storage storage(target, detail::Storage::Life::call);
  const OutputView count = storage.vector(target, DType::int64, 1);
  detail::compress_on(device, target, condition, x, out, count, options);
  return detail::read_integer(target, count, 0);
}

}  // namespace monofold
