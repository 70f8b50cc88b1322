#include <monofold/detail/rowwise/loss.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/steps.hpp"
#include "rowwise/call.hpp"
#include "rowwise/function.hpp"
#include "softmax/form.hpp"
#include "softmax/sums.hpp"

namespace monofold {
namespace detail {
namespace {

AxisSet axis_of(const InputView& logits, const CrossEntropyOptions& options) {
  return uint64_t{1} << check_axis(options.axis, logits.rank());
}

Dims shape_of_losses(const InputView& logits, const InputView& targets, AxisSet folded) {
  const Dims shape = reduced_shape(logits.shape(), folded, false);
  if (!broadcasts_to(targets.shape(), shape)) {
    throw ValueError(join("target has shape ", targets.shape(), ", which does not broadcast to ",
                          shape, ", the shape of logits without the axis"));
  }
  return shape;
}

void check_target_type(DType dtype) {
  if (dtype == DType::boolean || dtype > DType::uint64) {
    throw TypeError(join("target has dtype ", dtype, ", but must have an integer type"));
  }
}

void check_targets(const Problem& problem, const CrossEntropyOptions& options) {
  for (int64_t row = 0; row < problem.sequences(); ++row) {
    const auto target =
        read_as<int64_t>(static_cast<int>(problem.stored[3]),
                         problem.arrays.operands[3].sequence(problem.arrays.layout, row));
    if ((target < 0 || target >= problem.length()) && target != options.ignore_index) {
      throw ValueError(
          join("target has ", target, ", but a row of logits has ", problem.length(), " elements"));
    }
  }
}

template <class Out>
void pick_losses(const Target& target, const Problem& problem, const CrossEntropyOptions& options) {
  PickLoss<Out> step{problem.arrays.layout,
                     {},
                     static_cast<int>(problem.stored[0]),
                     static_cast<int>(problem.stored[3]),
                     options.ignore_index.value_or(0),
                     options.ignore_index.has_value()};
  std::copy_n(problem.arrays.operands, problem.operand_count(), step.operands.items);
  for_each(target, problem.sequences(), step, "#include <monofold/detail/rowwise/loss.hpp>\n");
}

// `sums` are the arrays that take the rows' sums, if the caller wants those.
void find_losses(const Device& device, const InputView& logits, const InputView& targets,
                 const OutputView& out, Outputs sums, const CrossEntropyOptions& options) {
  const Target target(device);
  const AxisSet folded = axis_of(logits, options);
  check_floating_result("logits", logits.dtype(), out.dtype());
  check_target_type(targets.dtype());
  check_shape("out", out, shape_of_losses(logits, targets, folded));
  check_distinct_elements("out", out);
  target.check_reaches("out", out);
  check_real_input(target, "logits", logits, out);
  check_real_input(target, "target", targets, out);
  if (out.size() == 0) return;

  Storage storage(target, Storage::Life::call);
  const RowSums rows =
      sums.empty() ? RowSums(target, storage, out.shape(), out.dtype()) : RowSums(sums[0], sums[1]);
  sum_exponentials(target, logits, folded, out.dtype(), rows);
  const auto along = [&](const InputView& array) {
    return broadcast_to(with_axes(array, logits.shape(), ~folded), logits.shape());
  };
  const InputView inputs[] = {logits, along(rows.largest), along(rows.rest), along(targets)};
  DenseCopies copies(target);
  const Problem problem =
      make_problem(Family::reduce, {0, false, 4, 1}, inputs, folded, {&out, 1}, copies);
  if (target.queue() == nullptr) check_targets(problem, options);
  constexpr std::array kPicks{pick_losses<float16>, pick_losses<bfloat16>, pick_losses<float>,
                              pick_losses<double>};
  kPicks[static_cast<int>(out.dtype()) - static_cast<int>(DType::float16)](target, problem,
                                                                           options);
  copies.write_back();
}

}  // namespace

CrossEntropyFunction::CrossEntropyFunction(Arguments& in)
    : logits(in.array("logits")),
      target(in.array("target")),
      options{in.integer("axis"), in.optional_integer("ignore_index")},
      chosen(in.dtype()),
      keeps_sums(in.flag()) {}

void CrossEntropyFunction::infer_shape(Results& results) const {
  results.shape = shape_of_losses(logits, target, axis_of(logits, options));
}

void CrossEntropyFunction::infer_types(Results& results) const {
  const DType loss = floating_result("logits", logits.dtype(), chosen);
  check_target_type(target.dtype());
  keeps_sums ? results.add(kOutputs, {loss, working_type(loss), working_type(loss)})
             : results.add(loss);
}

void CrossEntropyFunction::run(const Device& device, Outputs out) const {
  find_losses(device, logits, target, out[0], out.subspan(1), options);
}

}  // namespace detail

void cross_entropy(const Device& device, const InputView& logits, const InputView& target,
                   const OutputView& out, const CrossEntropyOptions& options) {
  detail::find_losses(device, logits, target, out, {}, options);
}

}  // namespace monofold
