// Turns an operator of the user's, and views whose types are known, into what libmonofold takes.
#pragma once

#include <monofold/device.hpp>
#include <monofold/monoid.hpp>
#include <monofold/user_operator.hpp>
#include <monofold/view.hpp>

#include <tuple>

#if defined(__CUDACC__) && !defined(MONOFOLD_COMPILES_KERNELS)
#define MONOFOLD_COMPILES_KERNELS
#endif

// A program may make one call from both kinds of file, so their definitions need different names.
#ifdef MONOFOLD_COMPILES_KERNELS
#include <monofold/detail/nvcc/kernels.cuh>
#define MONOFOLD_COMPILER with_kernels
#else
#define MONOFOLD_COMPILER without_kernels
#endif

namespace monofold::detail {

enum class Form { reduce, scan, segment_reduce, segment_scan, accumulate };

// Whatever does not name built-in operators, so that a mistake in it gets its own message.
template <class T>
concept Own = std::is_class_v<T> && !std::is_convertible_v<const T&, Op> &&
              !std::is_convertible_v<const T&, std::span<const Op>>;

// The element types of a View, or of a std::tuple of them; or void.
template <class T>
Tuple<Canonical<T>> elements_of(const View<T>* view);
template <class... T>
Tuple<Canonical<T>...> elements_of(const std::tuple<View<T>...>* views);
void elements_of(const void* other);
template <class Views>
using ElementsOf = decltype(elements_of(static_cast<const Views*>(nullptr)));

template <class T>
auto views_of_fields(T& record) {
  return [&]<int... I>(std::integer_sequence<int, I...> /*fields*/) {
    return std::tuple(view(&field(Index<I>{}, record), {})...);
  }(std::make_integer_sequence<int, kFieldCount<T>>{});
}

template <class T>
Tuple<T> as_tuple(const T* one);
template <class... T>
Tuple<T...> as_tuple(const Tuple<T...>* several);
template <class T>
using AsTuple = decltype(as_tuple(static_cast<const T*>(nullptr)));

template <class Erased, class T>
std::array<Erased, 1> erased(const View<T>& view) {
  return {view};
}
template <class Erased, class... T>
std::array<Erased, sizeof...(T)> erased(const std::tuple<View<T>...>& views) {
  return std::apply([](const auto&... each) { return std::array<Erased, sizeof...(T)>{each...}; },
                    views);
}

template <class... Inputs, class... Outputs>
constexpr std::array<DType, kMaxOperands> dtypes_of(Tuple<Inputs...> /*inputs*/,
                                                    Tuple<Outputs...> /*outputs*/) {
  return {dtype_of<Inputs>..., dtype_of<Outputs>...};
}

inline namespace MONOFOLD_COMPILER {

// As is_usable, for a whole call.
template <class Where, class Fold, class X, class Out>
constexpr bool is_callable() {
  constexpr bool kNo = kSame<Fold, void>;
  if constexpr (requires { &Fold::operator(); } && !requires { typename Fold::State; }) {
    static_assert(kNo, "a function becomes an operator with monoid(function, identity)");
  } else if constexpr (!is_usable<Fold>()) {
    return false;
  } else if constexpr (kSame<ElementsOf<X>, void> || kSame<ElementsOf<Out>, void>) {
    static_assert(kNo,
                  "with your own operator, x and out must each be a View<T>, such as view() "
                  "gives, or a std::tuple of them");
  } else if constexpr (kFieldCount<ElementsOf<X>> != kFactsOf<Fold>.inputs) {
    static_assert(kNo, "x must have a view for each field of the operator's Input");
  } else if constexpr (kFieldCount<ElementsOf<Out>> != kFactsOf<Fold>.outputs) {
    static_assert(kNo, "out must have a view for each field of the operator's Output");
  } else if constexpr (kIsForDeviceOnly<Fold> && !kSame<Where, Cuda>) {
    static_assert(kNo, "a lambda that may run on the CPU must be __host__ __device__");
#ifndef MONOFOLD_COMPILES_KERNELS
  } else if constexpr (kSame<Where, Cuda> || kSame<Where, ThroughCuda>) {
    static_assert(kNo, "on a GPU, your own operator needs a call that nvcc compiles");
#endif
  } else {
    return true;
  }
  return false;
}

// Only the code for the devices that Where can stand for is compiled.
template <Form What, class Where, class Fold, class Inputs, class Outputs>
UserOperator compile() {
  UserOperator user{"op", description_of<Fold>(), dtypes_of(Inputs{}, Outputs{})};
  user.description.facts.precompiled = true;
  if constexpr (!kSame<Where, Cuda>) user.cpu = &cpu::kLoopsOf<Fold, cpu::Targets::without_fma>;
#ifdef MONOFOLD_COMPILES_KERNELS
  if constexpr (!kSame<Where, Cpu>) {
    auto& kernels = *new std::vector<PrecompiledKernel>;
    if constexpr (What == Form::accumulate || kSame<Where, ThroughCuda>) {
      cuda::KernelList<Fold, Inputs, Outputs, true> in_chunks(kernels);
      in_chunks.add_reductions();
      in_chunks.add_summaries();
      if constexpr (What != Form::reduce) in_chunks.template add_scans<false>();
    }
    cuda::KernelList<Fold, Inputs, Outputs, false> list(kernels);
    if constexpr (What == Form::reduce) {
      list.add_reductions();
    } else if constexpr (What == Form::scan) {
      list.template add_scans<false>();
      list.template add_scans<true>();
    } else if constexpr (What == Form::segment_reduce) {
      list.template add_segments<Task::reduce>();
    } else if constexpr (What == Form::segment_scan) {
      list.template add_segments<Task::scan>();
      list.template add_segments<Task::exclusive_scan>();
      list.template add_segments<Task::longer_scan>();
    }
    user.kernels = {kernels};
  }
#endif
  return user;
}

// Calls run(ops, inputs, outputs), with three spans.
template <Form What, class Where, class Fold, class X, class Out, class Run>
void call_with(const Fold& fold, const X& x, Out&& out, const Run& run) {
  using Outputs = std::remove_cvref_t<Out>;
  if constexpr (Viewable<const X>) {
    call_with<What, Where>(fold, view(x), out, run);
  } else if constexpr (Viewable<Out>) {
    call_with<What, Where>(fold, x, view(out), run);
  } else if constexpr (is_callable<Where, Fold, X, Outputs>()) {
    static const Builtin& adopted =
        adopt(compile<What, Where, Fold, ElementsOf<X>, ElementsOf<Outputs>>());
    const Op op = make_op(adopted, &fold);
    run(std::span(&op, 1), erased<InputView>(x), erased<OutputView>(out));
  }
}

}  // namespace MONOFOLD_COMPILER
}  // namespace monofold::detail
