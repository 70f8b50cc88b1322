#include <monofold/core/convert.hpp>
#include <monofold/core/integers.hpp>
#include <monofold/detail/cpu/runtime.hpp>

#include <array>
#include <cstring>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {
namespace {

template <class From, class To>
void copy(const char* from, int64_t from_stride, char* to, int64_t to_stride, int count) {
  const bool dense = from_stride == sizeof(From) && to_stride == sizeof(To);
  if constexpr (kIsComplex<From> && kIsComplex<To>) {
    if (dense && count <= highest<int>() / 2)
      return copy<Real<From>, Real<To>>(from, from_stride / 2, to, to_stride / 2, 2 * count);
  }
  if (dense && count >= monofold_simd::kLeastConverted) {
    const auto vectors = moves().convert[kTypeNumber<From>][kTypeNumber<To>];
    if (vectors != nullptr) return vectors({from, to, {count}, {1}});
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
  if constexpr (kSame<From, To>) {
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
