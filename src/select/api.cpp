#include <monofold/error.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "select/function.hpp"
#include "select/problem.hpp"

namespace monofold {
namespace detail {
namespace {

void check_quantiles(const InputView& x, std::span<const double> q,
                     const QuantileOptions& options) {
  for (const double each : q) {
    if (std::isnan(each) || each < 0 || each > 1)
      throw ValueError(join("q must be from 0 to 1, but is ", each));
  }
  if (options.method < QuantileMethod::lower || options.method > QuantileMethod::normal_unbiased)
    throw ValueError(join("method is ", static_cast<int>(options.method), ", which names none"));
  if (options.where) check_where(*options.where, x.shape());
}

void check_quantile_types(DType x, DType result, QuantileMethod method) {
  if (is_complex(x)) throw TypeError(join("x has dtype ", x, ", which has no quantiles"));
  if (!is_float(result) && (result != x || !picks_an_element(method)))
    throw TypeError(join("a quantile of ", x, " cannot give a result of dtype ", result));
}

// Order does not matter to a selection, so it walks the folded axes as they lie in x.
void put_in_memory_order(std::vector<InputView>& inputs, AxisSet folded) {
  std::vector<int> places;
  for (int axis = 0; axis < inputs[0].rank(); ++axis) {
    if (folded[axis]) places.push_back(axis);
  }
  std::vector<int> order = places;
  std::ranges::sort(order, {}, [&](int axis) { return -std::abs(inputs[0].byte_strides()[axis]); });
  for (InputView& input : inputs) {
    Dims shape = input.shape();
    Dims strides = input.byte_strides();
    for (std::size_t i = 0; i < places.size(); ++i) {
      shape[places[i]] = input.shape()[order[i]];
      strides[places[i]] = input.byte_strides()[order[i]];
    }
    input = {input.data(), input.dtype(), shape, strides};
  }
}

// `out` has an axis for q, unless there is only one.
void select_quantiles(const Device& device, const InputView& x, std::span<const double> q,
                      bool has_axis_for_q, const Axes& axes, const OutputView& out,
                      const QuantileOptions& options, QuantilePart part) {
  const Target target(device);
  check_quantile_types(x.dtype(), out.dtype(), options.method);
  check_quantiles(x, q, options);
  const AxisSet folded = check_axes(axes, x.rank());
  const int leading = has_axis_for_q ? 1 : 0;
  const Dims each = reduced_shape(x.shape(), folded, out.rank() == x.rank() + leading);
  Dims whole = has_axis_for_q ? Dims(q.size()) : Dims();
  for (const int64_t extent : each) whole.push_back(extent);
  check_shape("out", out, whole);
  check_distinct_elements("out", out);
  target.check_reaches("out", out);
  std::vector<InputView> inputs{x};
  if (options.where) inputs.push_back(broadcast_to(*options.where, x.shape()));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    target.check_reaches(i == 0 ? "x" : "where", inputs[i]);
    check_disjoint("out", out, i == 0 ? "x" : "where", inputs[i]);
  }
  if (out.size() == 0) return;
  if (x.size() == 0 && !is_float(out.dtype()))
    throw ValueError(join("x has no elements, and a result of dtype ", out.dtype(), " has no NaN"));

  put_in_memory_order(inputs, folded);
  const Dims strides(std::span(out.byte_strides().begin() + leading, out.byte_strides().end()));
  const int64_t stride = has_axis_for_q ? out.byte_strides()[0] : 0;
  const QuantileRule rule{options.method, part, options.skips_nan, static_cast<int>(out.dtype())};
  const OperatorFacts facts{0, true, static_cast<int>(inputs.size()), 1};
  for (char* first = static_cast<char*>(out.data()); !q.empty();) {
    const OutputView results(first, out.dtype(), each, strides);
    DenseCopies copies(target);
    QuantileProblem problem{
        make_problem(Family::reduce, facts, inputs, folded, {&results, 1}, copies), rule, q,
        stride};
    // A copy of the results has room for one quantile.
    if (problem.arrays.operands[facts.inputs].lowest != results.lowest()) problem.q = q.first(1);
    target.queue() != nullptr ? gpu::quantile(*target.queue(), problem) : cpu::quantile(problem);
    copies.write_back();
    first += std::ssize(problem.q) * stride;
    q = q.subspan(problem.q.size());
  }
}

}  // namespace

TopKeys top_keys_of(const TopKProblem& problem) {
  TopKeys keys{problem.element_size(0), 0, false, problem.mode == TopKMode::largest};
  for_each_index<kTypeNumber<double> + 1>([&]<int I>(Index<I>) {
    using T = Field<I, ElementTypes>;
    if (static_cast<int>(problem.stored[0]) != I) return;
    keys.is_signed = !kIsUnsigned<T> && !kSame<T, bool>;
    if constexpr (kIsFloat<T>) keys.infinity = bit_cast<Bits<T>>(convert<T>(highest<float>()));
  });
  return keys;
}

QuantileFunction::QuantileFunction(Arguments& in) : x(in.array("x")), axes(all_axes) {
  static constexpr std::string_view kMethods[] = {"lower",
                                                  "higher",
                                                  "nearest",
                                                  "inverted_cdf",
                                                  "closest_observation",
                                                  "linear",
                                                  "midpoint",
                                                  "averaged_inverted_cdf",
                                                  "interpolated_inverted_cdf",
                                                  "hazen",
                                                  "weibull",
                                                  "median_unbiased",
                                                  "normal_unbiased"};
  static constexpr std::string_view kParts[] = {"value", "low", "high", "weight"};
  options.where = in.optional_array("where");
  for (const Number& each : in.numbers("q")) q.push_back(complex_of(each.view()).real);
  has_axis_for_q = in.flag();
  axes = in.axes();
  keepdims = in.flag();
  options.method = static_cast<QuantileMethod>(in.choice("method", kMethods));
  options.skips_nan = in.flag();
  part = static_cast<QuantilePart>(in.choice("part", kParts));
  chosen = in.dtype();
}

void QuantileFunction::infer_shape(Results& results) const {
  check_quantiles(x, q, options);
  if (has_axis_for_q) results.shape.push_back(std::ssize(q));
  for (const int64_t extent : reduced_shape(x.shape(), check_axes(axes, x.rank()), keepdims))
    results.shape.push_back(extent);
}

void QuantileFunction::infer_types(Results& results) const {
  const bool keeps_type = is_float(x.dtype()) || picks_an_element(options.method);
  const DType type = chosen.value_or(keeps_type ? x.dtype() : DType::float64);
  check_quantile_types(x.dtype(), type, options.method);
  results.add(type);
}

void QuantileFunction::run(const Device& device, Outputs out) const {
  select_quantiles(device, x, q, has_axis_for_q, axes, out[0], options, part);
}

}  // namespace detail

void quantile(const Device& device, const InputView& x, std::span<const double> q, const Axes& axis,
              const OutputView& out, const QuantileOptions& options) {
  detail::select_quantiles(device, x, q, true, axis, out, options, detail::QuantilePart::value);
}

void quantile(const Device& device, const InputView& x, double q, const Axes& axis,
              const OutputView& out, const QuantileOptions& options) {
  detail::select_quantiles(device, x, {&q, 1}, false, axis, out, options,
                           detail::QuantilePart::value);
}

}  // namespace monofold
