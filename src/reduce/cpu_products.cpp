// A product has twice its result's precision, so any two trees over the same factors differ far
// below the result's last place. If all numbers that near to one tree's product round alike, the
// other's does too, which is Ziv's rounding test.
#include "reduce/cpu_products.hpp"

#include <monofold/detail/cpu/loops.hpp>

#include <atomic>

#include "reduce/cpu_tiles.hpp"

namespace monofold::detail::cpu {
namespace {

// Each of these takes the number of factors, and first bounds the relative distance between two
// trees' products. Real zeros, infinities and NaN do not depend on the order at all.

// A product errs by at most 2^-53.
bool rounds_surely(Scaled<double> x, double factors) {
  const double distance = factors * 0x1.2p-52;
  const auto result = [&](double by) {
    return bit_cast<uint32_t>(value_of<float>(Scaled<double>{x.fraction * by, x.exponent}));
  };
  return !is_finite(x.fraction) || result(1 - distance) == result(1 + distance);
}

// One errs by under 2^-103 times the number of its factors, and no factor is in over 2^7 of them.
bool rounds_surely(Scaled<DoubleDouble<double>> x, double factors) {
  const double distance = factors * 0x1p-95;
  const auto [head, tail] = x.fraction;
  return head == 0 || !is_finite(head) ||
         head + (tail - head * distance) == head + (tail + head * distance);
}

// One errs by at most sqrt(5) * 2^-53 of its magnitude, which
// is under 3 times the power of two of its larger part.
bool rounds_surely(Complex<Scaled<double>> x, double factors) {
  const auto is_ordinary = [](Scaled<double> part) {
    return part.fraction != 0 && is_finite(part.fraction);
  };
  if (!all_parts(x, is_ordinary)) return false;
  const Scaled<double> distance =
      normalized(factors * 3 * 0x1.4p-51, max(x.real.exponent, x.imag.exponent));
  return all_parts(x, [&](Scaled<double> part) {
    return bit_cast<uint32_t>(value_of<float>(part - distance)) ==
           bit_cast<uint32_t>(value_of<float>(part + distance));
  });
}

// The operator's loops, but for a store that also counts the results that are sure.
template <class T>
struct CheckedLoops : Loops {
  using State = PartsAs<T, Scaled<Doubled<Real<T>>>>;

  explicit CheckedLoops(const Loops& loops) : Loops(loops), given(loops) {
    store = &check_and_store;
  }

  static void check_and_store(const Line& line, int64_t first, int count, const void* states,
                              const int64_t* lengths) {
    const auto& own = *line.problem.arrays.parameters.as<const CheckedLoops*>();
    // The check's own arithmetic rounds too.
    const auto factors = static_cast<double>(line.problem.length() + 2);
    int found = 0;
    for (int i = 0; i < count; ++i) {
      found += rounds_surely(static_cast<const State*>(states)[i], factors) ? 1 : 0;
    }
    own.sure += found;
    own.given.store(line, first, count, states, lengths);
  }

  const Loops& given;
  mutable std::atomic<int64_t> sure = 0;
};

template <class T>
bool try_as(Problem problem, const Loops& loops) {
  const CheckedLoops<T> checked(loops);
  // The operator has no parameters of its own.
  const auto* address = &checked;
  std::memcpy(problem.arrays.parameters.bytes, static_cast<const void*>(&address), sizeof(void*));
  problem.op.any_order = true;
  const Reduction reduction = {&problem, &checked};
  reduce({&reduction, 1});
  return checked.sure == problem.sequences();
}

}  // namespace

bool try_multiply_in_any_order(const Problem& problem, const Loops& loops) {
  if (problem.op.any_order || problem.length() < LaneFolder::kLongRow) return false;
  const Lanes* lanes = lanes_of(loops);
  if (lanes == nullptr || lanes->scaling.split == nullptr) return false;
  // Columns need no shuffles in any case.
  const NearestAxis nearest(problem.arrays.layout, problem.arrays.operands[0]);
  if (nearest.is_kept || problem.lies_in_columns()) return false;
  const DType type = loops.input.types[0];
  if (type == DType::float64) return try_as<double>(problem, loops);
  // A doubt costs a second pass. About one in 2^27 floats brings one, and one in 2^23 complex ones.
  const int64_t elements = problem.sequences() * problem.length();
  if (type == DType::float32) return elements <= 1 << 25 && try_as<float>(problem, loops);
  return elements <= (nearest.index > 0 ? 1 << 23 : 1 << 20) &&
         try_as<Complex<float>>(problem, loops);
}

}  // namespace monofold::detail::cpu
