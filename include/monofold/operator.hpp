// Calls with an operator of your own: a struct as core/operator.hpp describes, or a monoid(). They
// run on the CPU with any compiler, and on a GPU if nvcc compiles the call.
//
// `device` is a Cpu, a Cuda or a Device; the first two compile code for that device alone. Only a
// ThroughCuda that is passed as such brings the kernels that it needs. `x` and
// `out` are each a View, a container, or a std::tuple of views, whose elements are converted to and
// from the operator's types.
#pragma once

#include <monofold/accumulator.hpp>
#include <monofold/monoid.hpp>
#include <monofold/ops/parts/operator_math.hpp>
#include <monofold/reduce.hpp>
#include <monofold/scan.hpp>
#include <monofold/scatter.hpp>
#include <monofold/segments.hpp>
#include <monofold/typed_call.hpp>

#include <typeinfo>

namespace monofold {
inline namespace MONOFOLD_COMPILER {

template <class Where, detail::Own Fold, class X, class Out>
void reduce(const Where& device, const Fold& op, const X& x, const Axes& axis, Out&& out) {
  detail::call_with<detail::Form::reduce, Where>(
      op, x, out,
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        monofold::reduce(Device(device), ops, inputs, axis, outputs);
      });
}

// Reduces whole arrays, waits, and returns the operator's Output.
template <class Where, detail::Own Fold, class X>
auto reduce(const Where& device, const Fold& op, const X& x) {
  typename Fold::Output result{};
  detail::call_with<detail::Form::reduce, Where>(
      op, x, detail::views_of_fields(result),
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        detail::reduce_to_host(Device(device), ops[0], inputs, outputs);
      });
  return result;
}

template <class Where, detail::Own Fold, class X, class Out>
void scan(const Where& device, const Fold& op, const X& x, int64_t axis, Out&& out,
          const ScanOptions& options = {}) {
  detail::call_with<detail::Form::scan, Where>(
      op, x, out,
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        monofold::scan(Device(device), ops, inputs, axis, outputs, options);
      });
}

template <class Where, detail::Own Fold, class X, class Out>
void segment_reduce(const Where& device, const Fold& op, const X& x, const Segments& segments,
                    Out&& out, std::initializer_list<Number> empty = {}) {
  detail::call_with<detail::Form::segment_reduce, Where>(
      op, x, out,
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        monofold::segment_reduce(Device(device), ops, inputs, segments, outputs, empty);
      });
}

template <class Where, detail::Own Fold, class X, class Out>
void scatter_reduce(const Where& device, const Fold& op, const X& x, const InputView& ids,
                    Out&& out, const IdOptions& options = {},
                    std::initializer_list<Number> empty = {}) {
  detail::call_with<detail::Form::segment_reduce, Where>(
      op, x, out,
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        monofold::scatter_reduce(Device(device), ops, inputs, ids, outputs, options, empty);
      });
}

template <class Where, detail::Own Fold, class X, class Out>
void segment_scan(const Where& device, const Fold& op, const X& x, const Segments& segments,
                  Out&& out, const ScanOptions& options = {}) {
  detail::call_with<detail::Form::segment_scan, Where>(
      op, x, out,
      [&](std::span<const Op> ops, std::span<const InputView> inputs,
          std::span<const OutputView> outputs) {
        monofold::segment_scan(Device(device), ops, inputs, segments, outputs, options);
      });
}

// An Accumulator with a copy of the operator. Its arrays have the types of the operator's Input and
// Output. A saved one is told from another's by the operator's type, not by its data members.
template <class Where = Device, detail::Own Fold>
Accumulator accumulator(const Fold& op, int64_t offset = 0) {
  static_assert(detail::is_usable<Fold>());
  static const detail::Builtin& adopted = detail::adopt(
      detail::compile<detail::Form::accumulate, Where, Fold, detail::AsTuple<typename Fold::Input>,
                      detail::AsTuple<typename Fold::Output>>());
  return {adopted, std::make_shared<Fold>(op), typeid(Fold).name(), offset};
}

}  // namespace MONOFOLD_COMPILER
}  // namespace monofold
