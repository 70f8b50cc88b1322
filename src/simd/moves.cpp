// Chooses which moves exist. cmake/simd.cmake compiles this for each instruction set.
#include <monofold/core/description.hpp>

#include "simd/conversions.hpp"
#include "simd/copies.hpp"

namespace monofold::detail::cpu::simd {
namespace {

template <class To, class... From>
constexpr void add_conversions_to(Moves& moves) {
  ((moves.convert[kTypeNumber<From>][kTypeNumber<To>] = &Conversion<From, To>::convert), ...);
}

constexpr Moves make_moves() {
  Moves moves = {
      {&Copies<1>::copy, &Copies<2>::copy, &Copies<4>::copy, &Copies<8>::copy, &Copies<16>::copy},
      {}};
  add_conversions_to<bool, bool, uint8_t, int32_t, int64_t, float, double>(moves);
  add_conversions_to<int32_t, bool, int8_t, uint8_t, int16_t, uint16_t>(moves);
  add_conversions_to<int64_t, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t>(moves);
  add_conversions_to<double, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                     uint64_t, float, double>(moves);
  add_conversions_to<float, float16, bfloat16, float, double>(moves);
  add_conversions_to<float16, float>(moves);
  add_conversions_to<bfloat16, float>(moves);
  // These give the same bits.
  for (int from = 0; from < kTypeNumber<float16>; ++from) {
    moves.convert[from][kTypeNumber<uint32_t>] = moves.convert[from][kTypeNumber<int32_t>];
    moves.convert[from][kTypeNumber<uint64_t>] = moves.convert[from][kTypeNumber<int64_t>];
  }
  moves.convert[kTypeNumber<bool>][kTypeNumber<uint8_t>] = &Conversion<bool, bool>::convert;
  return moves;
}

}  // namespace
}  // namespace monofold::detail::cpu::simd

constexpr monofold_simd::Moves monofold_simd::MONOFOLD_MOVES =
    monofold::detail::cpu::simd::make_moves();
