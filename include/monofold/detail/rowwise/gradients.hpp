// The gradients of the softmaxes, logsumexp, entropy, cross_entropy and var, as row programs. Their
// first inputs are x and the result's gradient. A row whose gradient is zero gives zeros, even if
// it has NaN.
#pragma once

#include <monofold/detail/rowwise/program.hpp>
#include <monofold/ops/mean.hpp>
#include <monofold/ops/parts/softmax.hpp>

namespace monofold::detail {

template <class T, class Row>
MONOFOLD_INLINE SumOfExponentials<T> sum_exponentials(Row& row) {
  return row.fold(LogSumExp<T>{}, [](const auto& e) { return array_of(e[0]); })[0];
}

// It gives every element a share of 0.
template <class T>
MONOFOLD_INLINE Normalizer<T> no_shares() {
  return {0, 0};
}

// Whether `number` is NaN although every element's gradient is zero.
template <class T, class Row>
MONOFOLD_INLINE bool is_unused_nan(Row& row, T number) {
  if (!row.any(is_nan(number))) [[likely]]
    return false;
  const auto size = row.fold(typename RowProgram<T>::Largest{},
                             [](const auto& e) { return array_of(absolute(e[1])); });
  return is_nan(number) && size[0] == 0;
}

// If it is `OfResult`, the softmax stands in the place of x.
template <class T, bool OfResult>
struct SoftmaxGradient : RowProgram<T> {
  static constexpr int kFolds = OfResult ? 2 : 3;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& /*parameters*/) {
    Normalizer<T> by{};
    if constexpr (!OfResult) by = Softmax::normalizer(sum_exponentials<T>(row));
    T mean = row.fold(Sum<T>{}, [by](const auto& e) {
      return array_of(e[1] * (OfResult ? e[0] : Softmax::apply(by, e[0])));
    })[0];
    const bool is_unused = is_unused_nan(row, mean);
    if (is_unused) by = no_shares<T>(), mean = 0;
    Gate<T> gate;
    gate.close_if(is_unused);
    row.map([by, mean, gate](const auto& e, bool /*is_marked*/) {
      return array_of((OfResult ? gate(e[0]) : Softmax::apply(by, e[0])) * (e[1] - mean));
    });
  }
};

// The result serves as x too.
template <class T>
struct LogSoftmaxGradient : RowProgram<T> {
  static constexpr int kFolds = 3;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& /*parameters*/) {
    Normalizer<T> by = Softmax::normalizer(sum_exponentials<T>(row));
    const T sum = row.fold(Sum<T>{}, [](const auto& e) { return array_of(e[1]); })[0];
    if (is_unused_nan(row, by.constant)) by = no_shares<T>();
    row.map([by, sum](const auto& e, bool /*is_marked*/) {
      return array_of(e[1] - Softmax::apply(by, e[0]) * sum);
    });
  }
};

// Of a function with one result for each row.
template <class T>
struct StatisticGradient : RowProgram<T> {
  static constexpr int kArrays = 1;
  static constexpr int kScalars = 1;
};

template <class T>
struct LogSumExpGradient : StatisticGradient<T> {
  static constexpr int kFolds = 1;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& /*parameters*/) {
    const auto grad = row.template scalar<1, T>();
    const SumOfExponentials<T> sum = sum_exponentials<T>(row);
    const bool is_void = sum.largest == lowest<T>() || (grad == 0 && !is_finite(sum.largest));
    const Normalizer<T> by = is_void ? no_shares<T>() : Softmax::normalizer(sum);
    row.map([by, grad](const auto& e, bool /*is_marked*/) {
      return array_of(grad * Softmax::apply(by, e[0]));
    });
  }
};

template <class T>
struct EntropyGradient : StatisticGradient<T> {
  static constexpr int kFolds = 2;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& /*parameters*/) {
    const auto grad = row.template scalar<1, T>();
    const SumOfExponentials<T> sum = sum_exponentials<T>(row);
    const bool is_void = grad == 0 && !is_finite(sum.largest);
    const Normalizer<T> by = is_void ? no_shares<T>() : Softmax::normalizer(sum);
    // Finite wherever the share is 0.
    const auto surprise = [logs = LogSoftmax::normalizer(sum)](T x) {
      return magnitude_up_to<T>(LogSoftmax::apply(logs, x), 2 * MathOf<T>::kExpReach);
    };
    const T entropy = row.fold(Sum<T>{}, [by, surprise](const auto& e) {
      return array_of(Softmax::apply(by, e[0]) * surprise(e[0]));
    })[0];
    row.map([by, surprise, grad, entropy](const auto& e, bool /*is_marked*/) {
      return array_of(grad * (Softmax::apply(by, e[0]) * (surprise(e[0]) - entropy)));
    });
  }
};

// Its other inputs are the target, and the two fields of the row's SumOfExponentials.
template <class T>
struct CrossEntropyGradient : StatisticGradient<T> {
  static constexpr int kScalars = 4;
  static constexpr int kFolds = 0;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& parameters) {
    const auto target = row.template scalar<2, int64_t>();
    const bool is_ignored = parameters.ignores && target == parameters.ignored;
    const T grad = is_ignored ? 0 : row.template scalar<1, T>();
    Normalizer<T> by =
        Softmax::normalizer<T>({row.template scalar<3, T>(), row.template scalar<4, T>()});
    if (target < 0 || target >= row.length()) by.constant = quiet_nan<T>();
    if (grad == 0) by = no_shares<T>();
    row.map(
        [by, grad](const auto& e, bool is_target) {
          const T share = Softmax::apply(by, e[0]);
          return array_of(grad * (is_target ? share - 1 : share));
        },
        grad == 0 ? -1 : target);
  }
};

template <class T>
struct VarianceGradient : StatisticGradient<T> {
  static constexpr int kFolds = 5;

  template <class Row>
  MONOFOLD_INLINE static void run(Row& row, const RowParameters& parameters) {
    constexpr int kBias = MathOf<T>::kBias;
    constexpr int kUp = 90;
    constexpr int kDown = -64;
    auto grad = row.template scalar<1, T>();
    // x is scaled by 2^shift if a sum overflows, or if the mean may have underflowed.
    int shift = 0;
    T scale = 1;
    T centre = 0;
    T offset = 0;
    const auto mean_of = [&](const auto& term) {
      const T sum = row.fold(Sum<T>{}, [term](const auto& e) { return array_of(term(e[0])); })[0];
      return Mean<T>{}.finish(Mean<T>::from_plain(sum), row.length());
    };
    MONOFOLD_NO_UNROLL
    for (bool is_last = false;; is_last = true) {
      centre = mean_of([scale](T x) { return x * scale; });
      offset = mean_of([scale, centre](T x) { return monofold::fma(x, scale, -centre); });
      const bool is_small = absolute(centre) < power_of_two<T>(67 - kBias);
      if (is_last || !row.any(is_small || !is_finite(offset))) [[likely]]
        break;
      const T size = row.fold(typename RowProgram<T>::Largest{},
                              [](const auto& e) { return array_of(absolute(e[0])); })[0];
      shift = !is_finite(offset) ? kDown : is_small && size < T{0x1p-30} ? kUp : 0;
      scale = power_of_two<T>(shift);
    }

    // A weight of about 1 takes no deviation out of range, nor the centre's rounding error.
    const T size = absolute(grad);
    const T most = power_of_two<T>(kBias - 27);
    if (shift != 0 || size < power_of_two<T>(47 - kBias) || size > most ||
        size * absolute(offset) > most) {
      const int own = max(normalizing_exponent(grad) - 4, 1 - kBias);
      grad *= power_of_two<T>(own);
      shift += own;
    }
    const T divisor = static_cast<T>(row.length()) - parameters.number.as<T>();
    const T weight = divisor <= 0 ? 0 : (grad + grad) / divisor;
    Gate<T> gate;
    gate.close_if(grad == 0 && !is_finite(offset));
    row.map([scale, centre, weight, gate, term = weight * offset,
             first = power_of_two<T>(-shift / 2),
             second = power_of_two<T>(shift / 2 - shift)](const auto& e, bool /*is_marked*/) {
      const T slope = monofold::fma(e[0], scale, -centre) * weight - term;
      return array_of(gate(slope * first * second));
    });
  }
};

}  // namespace monofold::detail
