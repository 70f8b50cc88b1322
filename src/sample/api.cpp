#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "rowwise/call.hpp"
#include "sample/function.hpp"
#include "sample/problem.hpp"
#include "softmax/form.hpp"
#include "softmax/sums.hpp"

namespace monofold {
namespace detail {
namespace {

// In the order of SampleOption, after the rows.
constexpr const char* kSampleNames[] = {
    "logits without its last axis", "u", "temperature", "top_k", "top_p", "min_p"};
using AllSampleOptions = std::array<ArrayOrNumber, kSampleOptions>;

AllSampleOptions all_options(const ArrayOrNumber& u, const SampleOptions& options) {
  return {u, options.temperature, options.top_k.value_or(highest<int64_t>()),
          options.top_p.value_or(1), options.min_p.value_or(0)};
}

AxisSet last_axis(int rank) { return uint64_t{1} << (rank - 1); }

Dims sampled_shape(const InputView& logits, const AllSampleOptions& options) {
  const int64_t length = logits.rank() > 0 ? logits.shape()[logits.rank() - 1] : 0;
  if (length < 1 || length > kLongestSampledRow) {
    throw ValueError(join("logits has shape ", logits.shape(),
                          ", but its last axis must have 1 to ", kLongestSampledRow, " elements"));
  }
  const AxisSet axis = last_axis(logits.rank());
  std::vector<InputView> arrays{{logits.data(), logits.dtype(),
                                 reduced_shape(logits.shape(), axis, false),
                                 reduced_shape(logits.byte_strides(), axis, false)}};
  for (const ArrayOrNumber& option : options) arrays.push_back(option.view());
  return broadcast_shape(arrays, kSampleNames);
}

void check_option(int option, double value, DType cast) {
  if (cast == DType::float64 ? is_valid_option<double>(option, value)
                             : is_valid_option<float>(option, value)) {
    return;
  }
  const char* rule = option == kTemperature ? "finite and not negative"
                     : option == kTopK      ? "at least 1"
                                            : "from 0 to 1";
  throw ValueError(join(kSampleNames[option + 1], " must be ", rule, ", but is ", value));
}

SampleOptionSources check_options(const Target& target, const AllSampleOptions& options,
                                  Outputs outputs) {
  SampleOptionSources sources{};
  for (int i = 0; i < kSampleOptions; ++i) {
    const InputView given = options[i].view();
    const char* name = kSampleNames[i + 1];
    if (is_complex(given.dtype()) || (i == kTopK && is_float(given.dtype()))) {
      throw TypeError(join(name, " has dtype ", given.dtype(), ", but must have ",
                           i == kTopK ? "an integer" : "a real", " type"));
    }
    sources.types[i] = static_cast<int>(given.dtype());
    if (options[i].is_number()) {
      sources.types[i] = SampleOptionSources::kNumber;
      check_option(i, sources.numbers[i] = complex_of(given).real, outputs[1].dtype());
      continue;
    }
    for (const OutputView& out : outputs) check_real_input(target, name, given, out);
  }
  return sources;
}

// A GPU would have to wait to find out.
void check_each_rows_options(const SampleProblem& problem) {
  for (int i = 0; i < kSampleOptions; ++i) {
    if (problem.options.types[i] == SampleOptionSources::kNumber) continue;
    const Operand& array = problem.arrays.operands[kFirstSampleOption + i];
    for (int64_t row = 0; row < problem.sequences(); ++row) {
      check_option(i, problem.options.read(i, array.sequence(problem.arrays.layout, row)),
                   problem.cast[0]);
    }
  }
}

std::optional<ArrayOrNumber> read_option(Arguments& in, const char* name) {
  if (in.skip_none()) return {};
  return in.array_or_number(name).value;
}

}  // namespace

SampleFunction::SampleFunction(Arguments& in)
    : logits(in.array("logits")),
      u(in.array_or_number("u").value),
      options{in.array_or_number("temperature").value, read_option(in, "top_k"),
              read_option(in, "top_p"), read_option(in, "min_p")},
      chosen(in.dtype()) {}

void SampleFunction::infer_shape(Results& results) const {
  results.shape = sampled_shape(logits, all_options(u, options));
  results.length = logits.shape()[logits.rank() - 1];
}

void SampleFunction::infer_types(Results& results) const {
  results.add(kOutputs, {results.index_type(), floating_result("logits", logits.dtype(), chosen)});
}

}  // namespace detail

void sample(const Device& device, const InputView& logits, const ArrayOrNumber& u,
            const OutputView& index, const OutputView& log_probability,
            const SampleOptions& options) {
  using namespace detail;
  const Target target(device);
  const AllSampleOptions given = all_options(u, options);
  Dims shape = sampled_shape(logits, given);
  const DType cast = log_probability.dtype();
  const OutputView outputs[] = {index, log_probability};
  check_floating_result("logits", logits.dtype(), cast);
  check_index_dtype(SampleFunction::kOutputs[0], index);
  for (int i = 0; i < 2; ++i) {
    check_shape(SampleFunction::kOutputs[i], outputs[i], shape);
    check_distinct_elements(SampleFunction::kOutputs[i], outputs[i]);
    target.check_reaches(SampleFunction::kOutputs[i], outputs[i]);
    check_real_input(target, "logits", logits, outputs[i]);
  }
  check_disjoint(SampleFunction::kOutputs[0], index, SampleFunction::kOutputs[1], log_probability);
  const SampleOptionSources sources = check_options(target, given, outputs);
  if (index.size() == 0) return;

  Storage storage(target, Storage::Life::call);
  const AxisSet own_axis = last_axis(logits.rank());
  const RowSums sums(target, storage, reduced_shape(logits.shape(), own_axis, false), cast);
  sum_exponentials(target, logits, own_axis, cast, sums);

  shape.push_back(logits.shape()[logits.rank() - 1]);
  const AxisSet axis = last_axis(shape.size());
  std::vector<InputView> inputs;
  inputs.reserve(kSampledIndex);
  inputs.push_back(broadcast_to(logits, shape));
  const auto add = [&](const InputView& of_rows) {
    inputs.push_back(broadcast_to(with_axes(of_rows, shape, ~axis), shape));
  };
  add(sums.largest);
  add(sums.rest);
  for (const ArrayOrNumber& option : given) add(option.view());
  DenseCopies copies(target);
  SampleProblem problem{
      make_problem(Family::reduce, {0, false, kSampledIndex, 2}, inputs, axis, outputs, copies),
      sources};
  problem.cast[0] = cast;
  if (target.queue() != nullptr) {
    gpu::sample(*target.queue(), problem);
  } else {
    check_each_rows_options(problem);
    cpu::sample(problem);
  }
  copies.write_back();
}

}  // namespace monofold
