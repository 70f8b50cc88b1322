// An operator from a function and its identity.
#pragma once

#include <monofold/core/operator.hpp>

namespace monofold {
namespace detail {

// Here a function for the host alone is an error. In code for both sides, nvcc would only warn.
template <class Function, class T>
MONOFOLD_DEVICE auto call_on_device(const Function& function, T earlier, T later) {
  return function(earlier, later);
}

template <class Op>
inline constexpr bool kIsForDeviceOnly = false;

}  // namespace detail

// Promises the same bits for every order of the operands, as kAnyOrder does.
struct AnyOrderTag {};
inline constexpr AnyOrderTag any_order;

template <class T, class Function, bool Any = false>
struct Monoid {
  using Input = T;
  using State = T;
  using Output = T;
  static constexpr bool kAnyOrder = Any;

  MONOFOLD_INLINE T identity() const { return neutral; }
  MONOFOLD_INLINE T lift(T x) const { return x; }
  MONOFOLD_INLINE T combine(T earlier, T later) const {
#ifdef __CUDA_ARCH__
    return static_cast<T>(detail::call_on_device(function, earlier, later));
#else
    return static_cast<T>(function(earlier, later));
#endif
  }
  MONOFOLD_INLINE T finish(T state) const { return state; }

  T neutral;
  // Last and aligned, since under nvcc a lambda is larger on the host than on the device.
  alignas(8) Function function;
};

// The elements are folded in the type of `identity`.
//
//   reduce(device, monoid([](int a, int b) { return a | b; }, 0), x, axis, out);
template <class Function, class T>
MONOFOLD_INLINE Monoid<T, Function> monoid(const Function& combine, T identity) {
  return {identity, combine};
}

template <class Function, class T>
MONOFOLD_INLINE Monoid<T, Function, true> monoid(const Function& combine, T identity,
                                                 AnyOrderTag /*promise*/) {
  return {identity, combine};
}

#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
// On the host, nvcc wraps a lambda's captures and a pointer that the wrapper owns.
template <class T, class Function, bool Any>
inline constexpr bool detail::kCopiesAsBytes<Monoid<T, Function, Any>> =
    __is_trivially_copyable(Function) || __nv_is_extended_host_device_lambda_closure_type(Function);

template <class T, class Function, bool Any>
inline constexpr bool detail::kIsForDeviceOnly<Monoid<T, Function, Any>> =
    __nv_is_extended_device_lambda_closure_type(Function);
#endif

}  // namespace monofold
