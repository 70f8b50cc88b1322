// A run of a linear recurrence in plain doubles, with one exponent for all its factors. It knows
// when it has the bits that an exponent for each number gives, which takes ten times the work.
//
// No product that matters may overflow or underflow, which these bounds ensure, as powers of two:
//
//   any product of a run's gates        -500 to 128     (from -250 if complex)
//   a term of its own                   -150 to 150, or zero
//   a sibling's term, once scaled       -450 to 450, or it is dropped
//   the product of siblings' fractions  0 to 93
//
// A dropped term is then under 2^-205. That changes no float, and is checked for a double.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/plain_runs.hpp>
#include <monofold/ops/parts/scaled.hpp>

namespace monofold::detail {

// The map from h to factor * h + term.
template <class Factor, class Term>
struct Affine {
  Factor factor;
  Term term;

  MONOFOLD_INLINE Affine after(const Affine& earlier) const {
    return {earlier.factor * factor, multiply_add(rounded(factor), earlier.term, term)};
  }
};

// T is the results' type, and the lanes of V are sequences of their own.
template <class T, class V>
using PlainMap = Affine<PartsAs<T, Doubled<Real<T>, V>>, PartsAs<T, V>>;
template <class T, class V>
using ScaledMap = Affine<PartsAs<T, Scaled<Doubled<Real<T>, V>>>, PartsAs<T, Scaled<V>>>;

// Makes plain maps of a run's siblings. Their factors' exponents go into the later ones' terms.
template <class T, class V>
class AffineSiblings {
  using Mask = MaskOf<V>;
  using Integer = IntegerOf<V>;

 public:
  // They come lowest first. Calls take_in(map), unless the sibling is dropped.
  MONOFOLD_EITHER_SIDE
  template <class TakeIn>
  MONOFOLD_INLINE void pass(const ScaledMap<T, V>& sibling, const TakeIn& take_in) {
    const auto factor = with_one_exponent(sibling.factor);
    const auto term = with_one_exponent(sibling.term);
    const Mask is_zero = all_parts(term.fraction, [](V part) { return part == 0; });
    const Integer shift = is_zero ? exponent_ : exponent_ + term.exponent;
    const Mask drops = shift < -kWidestShift;
    // A negative difference has that bit set too.
    flaws_ |= factor.flaws | term.flaws | (highest_shift_ - shift);
    // The run's factors miss this one's, so all later terms have to be dropped too.
    highest_shift_ = drops ? Integer{} - (kWidestShift + 1) : highest_shift_;
    if constexpr (kSame<Real<T>, double>) {
      may_show_ = may_show_ || (drops && shift > kUnseenShift && !is_zero);
    }
    exponent_ += factor.exponent;
    if (LanesOf<V>::all(drops)) return;
    take_in(PlainMap<T, V>{factor.fraction, term.fraction * (drops ? V{} : two_to_the<V>(shift))});
  }

  // Whether a run that has taken them in has the right results.
  template <class Run>
  MONOFOLD_INLINE bool suit(const Run& run) const {
    if (!LanesOf<V>::all(flaws_ << (63 - kTopExponentBit) >= 0)) return false;
    return LanesOf<V>::all(!may_show_) || run.hides_dropped_terms(may_show_);
  }

  template <class Run>
  MONOFOLD_INLINE T result(const Run& run, int i) const {
    return run.result(i);
  }

 private:
  static constexpr int64_t kWidestShift = 450;
  // From here down, a term changes no double either.
  static constexpr int64_t kUnseenShift = -1400;

  Integer exponent_ = Integer{};  // of the factors so far
  Integer highest_shift_ = Integer{} + kWidestShift;
  Integer flaws_ = Integer{};
  Mask may_show_ = Mask{};
};

// The maps of N elements. If they are only one of several `Shares` of a run, they get so much less
// of its bounds.
template <class T, class V, int N, int Shares = 1>
class AffineRun {
  using Factor = Doubled<Real<T>, V>;

 public:
  using Map = PlainMap<T, V>;
  using Siblings = AffineSiblings<T, V>;

  Array<Map, N> maps;

  // Before they are scanned.
  MONOFOLD_INLINE bool is_in_bounds() const {
    constexpr int kMostGrowth = 128 / (N * Shares) - (kIsComplex<T> ? 1 : 0);
    static_assert(kMostGrowth >= 1);
    constexpr int kMostDecay = (kIsComplex<T> ? 122 : 372) / Shares;
    Array<V, N> leads;
    for_each_index<N>([&]<int I>(Index<I>) { leads[I] = lead_of(maps[I].factor); });
    const auto gate = [&](int i) { return leads[i]; };
    const auto gate_unless_zero = [&](int i) { return gate(i) == 0 ? V{} + 1 : gate(i); };
    const auto decays_slowly = [](const auto& gates) {
      const V product = fold_unrolled<N>(Multiplying{}, N, gates);
      return LanesOf<V>::all(head_size(product) >= power_of_two<double>(-kMostDecay));
    };
    const auto all = [](const auto& test) {
      return LanesOf<V>::all(fold_unrolled<N>(Both{}, N, test));
    };
    IntegerOf<V> bits{};
    for_each_index<N>([&]<int I>(Index<I>) { bits |= bit_cast<IntegerOf<V>>(gate(I)); });
    // Gates under 2 show in one bit, and a scan or a fold has the first of the two products anyway.
    return (LanesOf<V>::all(bits << (63 - kTopExponentBit) >= 0) ||
            all([&](int i) { return head_size(gate(i)) <= power_of_two<double>(kMostGrowth); })) &&
           all([&](int i) { return takes_term(maps[i].term); }) &&
           (decays_slowly(gate) || decays_slowly(gate_unless_zero));
  }

  MONOFOLD_INLINE static MaskOf<V> takes_term(PartsAs<T, V> term) {
    if constexpr (kSame<Real<T>, float>) return V{} == V{};
    return all_parts(term, [](V part) { return is_moderate<150>(head_size(part)); });
  }

  MONOFOLD_INLINE static Map identity() {
    return {exactly<PartsAs<T, Factor>>(V{} + 1), PartsAs<T, V>{}};
  }

  MONOFOLD_INLINE static ScaledMap<T, V> state_of(const Map& map) {
    const auto normalize = [](auto part) { return normalized(part); };
    return {by_parts(map.factor, normalize), by_parts(map.term, normalize)};
  }

  // Returns the total.
  template <int First = 0, int Count = N>
  MONOFOLD_INLINE Map scan() {
    if constexpr (Count > 1) {
      constexpr int kLeft = floor_pow2(Count - 1);
      const Map left = scan<First, kLeft>();
      scan<First + kLeft, Count - kLeft>();
      take_in<First + kLeft, Count - kLeft>(left);
    }
    return maps[First + Count - 1];
  }

  MONOFOLD_INLINE void make_exclusive() {
    for_each_index<N - 1>([&]<int I>(Index<I>) { maps[N - 1 - I] = maps[N - 2 - I]; });
    maps[0] = identity();
  }

  template <int First = 0, int Count = N>
  MONOFOLD_INLINE void take_in(const Map& earlier) {
    for_each_index<Count>(
        [&]<int I>(Index<I>) { maps[First + I] = maps[First + I].after(earlier); });
  }

  template <class Mask>
  MONOFOLD_INLINE bool hides_dropped_terms(Mask may_show) const {
    const auto hides = [&](int i) {
      const auto is_large =
          all_parts(maps[i].term, [](V part) { return head_size(part) >= 0x1p-150; });
      // A vector's factors may have become zero after the drop.
      if constexpr (kSame<V, double>) return is_large || lead_of(maps[i].factor) == 0;
      return is_large;
    };
    return LanesOf<V>::all(fold_unrolled<N>(Both{}, N, hides) || !may_show);
  }

  // Dropping a term can change the sign of a zero, so every zero is +0.
  MONOFOLD_INLINE T result(int i) const { return convert<T>(maps[i].term) + T{}; }

 private:
  struct Multiplying {
    using State = V;
    MONOFOLD_INLINE V combine(V earlier, V later) const { return earlier * later; }
  };

  struct Both {
    using State = MaskOf<V>;
    MONOFOLD_INLINE State combine(State earlier, State later) const { return earlier && later; }
  };

  MONOFOLD_INLINE static V lead_of(Factor gate) { return head_of(gate); }

  // The larger part's size; or NaN if the parts are so far apart that the smaller might underflow.
  MONOFOLD_INLINE static V lead_of(Complex<Factor> gate) {
    const V real = head_size(gate.real);
    const V imag = head_size(gate.imag);
    const V large = real > imag ? real : imag;
    const V small = imag < real ? imag : real;
    return small * 0x1p60 >= large || small == 0 ? large : quiet_nan<double>();
  }
};

}  // namespace monofold::detail
