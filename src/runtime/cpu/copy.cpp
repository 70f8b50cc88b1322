#include <monofold/core/convert.hpp>
#include <monofold/core/integers.hpp>
#include <monofold/detail/cpu/runtime.hpp>

#include <array>
#include <cstring>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {
namespace {

template <class T>
inline constexpr bool kIsInteger = !kIsInexact<T> && !kSame<T, bool>;

// Others are not worth the time that their vectorised form takes to compile.
template <class From, class To>
inline constexpr bool kIsCommon =
    kSame<From, To> || (!kIsComplex<From> && !kIsHalf<From> && kSame<To, double>) ||
    (!kIsInexact<From> && kIsInteger<To> && sizeof(To) >= max<int>(4, sizeof(From))) ||
    (kIsFloat<From> && kSame<To, float>) || (kSame<From, float> && kIsFloat<To>);

template <class From, class To>
auto vector_copy() {
  if constexpr (kIsHalf<From>) {
    return vector_loops(dtype_of<From>).half.widen;
  } else {
    return vector_loops(dtype_of<To>).half.narrow;
  }
}

template <class From, class To>
void copy(const char* from, int64_t from_stride, char* to, int64_t to_stride, int count) {
  const bool dense = from_stride == sizeof(From) && to_stride == sizeof(To);
  if constexpr ((kIsHalf<From> && kSame<To, float>) || (kSame<From, float> && kIsHalf<To>)) {
    if (const auto own = vector_copy<From, To>(); dense && own) return own(from, to, count);
  }
  if constexpr (kSame<From, To>) {
    if (from_stride == 0 && to_stride == sizeof(To) && count > 1) {
      copy<From, To>(from, 0, to, 0, 1);
      Bits<To> bits;
      std::memcpy(&bits, to, sizeof(bits));
      for (int64_t i = 1; i < count; ++i) std::memcpy(to + i * sizeof(To), &bits, sizeof(bits));
      return;
    }
  }
  const auto loop = [=](int64_t from_step, int64_t to_step) {
    for (int64_t i = 0; i < count; ++i) {
      Bits<From> bits;
      std::memcpy(&bits, from + i * from_step, sizeof(bits));
      const To value = convert_result<To>(from_bits<From>(bits));
      std::memcpy(to + i * to_step, &value, sizeof(value));
    }
  };
  // Constant strides let the compiler vectorise.
  if constexpr (kIsCommon<From, To>) {
    if (dense) return loop(sizeof(From), sizeof(To));
  }
  loop(from_stride, to_stride);
}

template <class From, class... Types>
constexpr std::array<Copy, kDTypeCount> kCopiesFrom = {&copy<From, Types>...};

template <class... Types>
constexpr auto all_copies(const Tuple<Types...>* /*types*/) {
  return std::array{kCopiesFrom<Types, Types...>...};
}

}  // namespace

Copy find_copy(DType from, DType to) {
  static constexpr auto kCopies = all_copies(static_cast<ElementTypes*>(nullptr));
  return kCopies[static_cast<std::size_t>(from)][static_cast<std::size_t>(to)];
}

}  // namespace monofold::detail::cpu
