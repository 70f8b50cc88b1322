#include <monofold/core/convert.hpp>
#include <monofold/cpu/runtime.hpp>

#include <array>
#include <cstring>

namespace monofold::detail::cpu {
namespace {

template <class From, class To>
void copy(const char* from, int64_t from_stride, char* to, int64_t to_stride, int count) {
  const auto loop = [=](int64_t from_step, int64_t to_step) {
    for (int64_t i = 0; i < count; ++i) {
      Bits<From> bits;
      std::memcpy(&bits, from + i * from_step, sizeof(bits));
      const To value = convert_result<To>(from_bits<From>(bits));
      std::memcpy(to + i * to_step, &value, sizeof(value));
    }
  };
  // Constant strides let the compiler vectorise.
  const bool dense = from_stride == sizeof(From) && to_stride == sizeof(To);
  dense ? loop(sizeof(From), sizeof(To)) : loop(from_stride, to_stride);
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
