// rms_norm and layer_norm, and their gradients, as row programs. docs/formulas.md has the formulas.
#pragma once

#include <monofold/detail/rowwise/program.hpp>

namespace monofold::detail {

// Takes a row's elements to a mean square of 1, and if it `Centres` to a mean of 0.
template <class T, bool Centres>
struct Standardizer {
  T scale = 1;   // a power of two, which keeps the squares in range
  T centre = 0;  // the scaled mean, rounded
  T offset = 0;  // what that lacks
  T factor = 0;
  // Closed if the row's gradient is zero, so that it counts as zeros even if it has NaN.
  Gate<T> gate;

  MONOFOLD_INLINE T deviation(T x) const {
    return gate(Centres ? monofold::fma(x, scale, -centre) : x * scale);
  }

  MONOFOLD_INLINE T operator()(T x) const {
    return Centres ? monofold::fma(deviation(x), factor, -(offset * factor))
                   : deviation(x) * factor;
  }

  // Calls finish(standardizer, sums), with the sums of terms(elements, deviation). The first is the
  // deviation's square, the second the deviation if it `Centres`, and the last has the gradient if
  // there is one. The usual path has its own call, from which a compiler drops the scaling.
  template <bool HasGradient, class Row, class Terms, class Finish>
  MONOFOLD_INLINE static void fit(Row& row, const RowParameters& parameters, const Terms& terms,
                                  const Finish& finish) {
    // Beyond this, a product of a gradient and a deviation may leave the range.
    constexpr T kModerate = power_of_two<T>(MathOf<T>::kBias / 3);
    const auto inverse = parameters.inverse_length.as<T>();
    const T first = Centres ? row.first() : 0;
    auto eps = parameters.number.as<T>();
    Standardizer own;
    T variance = 0;
    const auto measure = [&]() MONOFOLD_INLINED {
      if constexpr (Centres) {
        // Distances from the first element are exact if the mean is large.
        own.centre = first * own.scale;
        const auto sum =
            row.fold(Sum<T>{}, [own](const auto& e) { return array_of(own.deviation(e[0])); });
        own.centre = monofold::fma(sum[0], inverse, own.centre);
      }
      const auto sums =
          row.fold(Sum<T>{}, [own, terms](const auto& e) { return terms(e, own.deviation(e[0])); });
      variance = sums[0] * inverse;
      if constexpr (Centres) {
        own.offset = sums[1] * inverse;
        variance = absolute(monofold::fma(-own.offset, own.offset, variance));
      }
      variance += eps;
      own.factor = 1 / square_root(variance);
      return sums;
    };
    const auto sums = measure();
    bool is_lost = !(variance >= 1 / kModerate && variance <= kModerate);
    if constexpr (HasGradient) is_lost |= !is_finite(sums[sizeof(sums) / sizeof(T) - 1]);
    if (!row.any(is_lost)) [[likely]]
      return finish(own, sums);

    // A row of one large number must keep that and eps in range.
    constexpr T kLeastShare = power_of_two<T>(27 - MathOf<T>::kBias);
    const auto sizes = row.fold(typename RowProgram<T>::Largest{}, [first](const auto& e) {
      const T size = larger(absolute(e[0] / 2 - first / 2), absolute(e[0]) * kLeastShare);
      return array_of(size, absolute(e[HasGradient ? 1 : 0]));
    });
    if (is_lost) {
      own.scale = power_of_two<T>(normalizing_exponent(larger(sizes[0], parameters.root.as<T>())));
      eps = static_cast<T>(parameters.number.wide * own.scale * own.scale);
      if (HasGradient && sizes[1] == 0) own.gate.close_if(true), eps = 1;
    }
    const auto scaled_sums = measure();
    finish(own, scaled_sums);
  }
};

// Of x, the weight and the bias.
template <class T, bool Centres>
struct Norm : RowProgram<T> {
  static constexpr int kArrays = 1;
  static constexpr int kWeights = Centres ? 2 : 1;
  static constexpr int kFolds = Centres ? 5 : 3;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& parameters) {
    const auto terms = [](const auto& /*e*/, T deviation) {
      if constexpr (Centres) {
        return array_of(deviation * deviation, deviation);
      } else {
        return array_of(deviation * deviation);
      }
    };
    const auto finish = [&](auto standard, const auto& /*sums*/) MONOFOLD_INLINED {
      row.map([standard](const auto& e, bool /*is_marked*/) {
        const T unit = standard(e[0]);
        return array_of(Centres ? monofold::fma(unit, e[1], e[kWeights]) : unit * e[1]);
      });
    };
    Standardizer<T, Centres>::template fit<false>(row, parameters, terms, finish);
  }
};

// Of x, the result's gradient and the weight. If it `Sums`, the terms are those of the weight's
// gradient and the bias's.
template <class T, bool Centres, bool Sums>
struct NormGradient : RowProgram<T> {
  static constexpr int kWeights = 1;
  static constexpr int kFolds = Norm<T, Centres>::kFolds;
  static constexpr int kSums = Sums ? Norm<T, Centres>::kWeights : 0;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& parameters) {
    const auto terms = [](const auto& e, T deviation) {
      const T weighted = e[1] * e[2];
      if constexpr (Centres) {
        return array_of(deviation * deviation, deviation, weighted, weighted * deviation);
      } else {
        return array_of(deviation * deviation, weighted * deviation);
      }
    };
    const auto finish = [&](auto standard, const auto& sums) MONOFOLD_INLINED {
      if constexpr (!Sums) row.save(standard);

      const auto inverse = parameters.inverse_length.as<T>();
      const T mean = Centres ? sums[Centres ? 2 : 0] * inverse : 0;
      T slope = sums[Centres ? 3 : 1] * inverse;
      if constexpr (Centres) slope = monofold::fma(-standard.offset, mean, slope);
      slope *= standard.factor;
      row.map([standard, mean, slope](const auto& e, bool /*is_marked*/) {
        const T unit = standard(e[0]);
        const T across = monofold::fma(-unit, slope, e[1] * e[2]);
        return array_of((Centres ? across - mean : across) * standard.factor * standard.scale,
                        e[1] * unit, e[1]);
      });
    };
    Standardizer<T, Centres>::template fit<true>(row, parameters, terms, finish);
  }
};

// Only those terms, after a NormGradient that has left them out.
template <class T, bool Centres>
struct NormWeightGradient : RowProgram<T> {
  static constexpr int kWeights = 1;
  static constexpr int kFolds = 0;
  static constexpr int kSums = Norm<T, Centres>::kWeights;
  static constexpr bool kWrites = false;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& /*parameters*/) {
    const auto standard = row.template saved<Standardizer<T, Centres>>();
    row.map([standard](const auto& e, bool /*is_marked*/) {
      return array_of(T{}, e[1] * standard(e[0]), e[1]);
    });
  }
};

}  // namespace monofold::detail
