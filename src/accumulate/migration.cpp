#include "accumulate/migration.hpp"

#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/ops/linear_recurrence.hpp>
#include <monofold/ops/nanmean.hpp>
#include <monofold/ops/prod.hpp>
#include <monofold/ops/std.hpp>
#include <monofold/ops/vector_norm.hpp>
#include <monofold/ops/vector_norm_2.hpp>

#include <cstring>
#include <vector>

namespace monofold::detail {
namespace {

template <class Old>
std::vector<Old> states_in(std::string_view bytes) {
  std::vector<Old> states(bytes.size() / sizeof(Old));
  std::ranges::copy(bytes, reinterpret_cast<char*>(states.data()));
  return states;
}

template <class Old, class Convert>
std::string converted(std::string_view bytes, const Convert& convert) {
  std::string made;
  for (const Old& old : states_in<Old>(bytes)) {
    const auto state = convert(old);
    made.append(reinterpret_cast<const char*>(&state), sizeof(state));
  }
  return made;
}

// What a state tells of the plain arithmetic that made it.
enum class Health { sound, tiny, doubtful };

template <class T>
Health health_of_squares(T sum) {
  if (sum < RescuedSquares<T>::kLeastInRange) return Health::tiny;
  return sum == highest<T>() ? Health::doubtful : Health::sound;
}

template <class Old, class Convert, class Judge>
void migrate(SavedStates& saved, const Convert& convert, const Judge& health_of) {
  if (saved.state_bytes != sizeof(Old)) return;
  const std::vector<Old> old = states_in<Old>(saved.bytes);
  // Beside a sound subtree, what a tiny one has lost does not count.
  const auto sequences = static_cast<std::size_t>(saved.sequences);
  for (std::size_t sequence = 0; sequence < std::min(sequences, old.size()); ++sequence) {
    bool is_sound = false;
    for (std::size_t i = sequence; i < old.size(); i += sequences) {
      is_sound = is_sound || health_of(old[i]) == Health::sound;
      saved.may_differ = saved.may_differ || health_of(old[i]) == Health::doubtful;
    }
    saved.may_differ = saved.may_differ || !is_sound;
  }
  saved.bytes = converted<Old>(saved.bytes, convert);
  saved.state_bytes = sizeof(convert(Old{}));
}

template <class T>
void migrate_means(std::string_view name, SavedStates& saved) {
  const auto health = [](T sum) { return is_finite(sum) ? Health::sound : Health::doubtful; };
  using Total = typename NanMean<T>::Total;
  if (name == "mean") return migrate<T>(saved, Mean<T>::from_plain, health);
  migrate<Total>(saved, NanMean<T>::from_plain, [&](Total total) { return health(total.sum); });
}

// The first element and the offset were eighths.
template <class T>
void migrate_moments(std::string_view name, SavedStates& saved) {
  using Squares = RescuedSquares<Real<T>>;
  const auto convert_moments = [](Moments<T> old) {
    const Real<T> scale = is_finite(old.squares) ? 8 : 8 * Squares::kDown;
    return StandardDeviation<T>::from_plain(
        {old.first * Real<T>{8}, old.offset * scale, old.count, old.squares});
  };
  migrate<Moments<T>>(saved, convert_moments, [&](Moments<T> old) {
    const Health health = health_of_squares(old.squares);
    const bool are_equal = old.squares == 0 && !convert<bool>(old.offset);
    return health == Health::tiny && (name == "var" || are_equal) ? Health::sound : health;
  });
}

template <class T>
void migrate_products(std::string_view name, SavedStates& saved) {
  const auto drifted = [&](auto /*old*/) {
    return saved.length > 1 ? Health::doubtful : Health::sound;
  };
  if (name == "linear_recurrence") {
    using Op = ScaledRecurrence<T>;
    const auto convert_map = [](Affine<T, T> old) {
      return Op{}.lift({convert<typename Op::Gate>(old.factor), old.term});
    };
    return migrate<Affine<T, T>>(saved, convert_map, drifted);
  }
  struct Old {
    T fraction;
    int64_t exponent;
  };
  const auto convert_product = [](Old old) {
    return by_parts(ScaledProduct<T>{}.lift(old.fraction), [&](auto part) {
      part.exponent += old.exponent;
      return part;
    });
  };
  migrate<Old>(saved, convert_product, drifted);
}

template <class T>
void migrate_as(std::string_view name, double parameter, SavedStates& saved) {
  if (name == "mean" || name == "nanmean") return migrate_means<T>(name, saved);
  if (name == "var" || name == "std") return migrate_moments<T>(name, saved);
  if (name == "prod" || name == "linear_recurrence") return migrate_products<T>(name, saved);
  if (name == "vector_norm_2") {
    return migrate<Real<T>>(saved, EuclideanNorm<T>::from_plain, health_of_squares<Real<T>>);
  }
  if (name == "vector_norm") {
    // As if it had been one element.
    const auto convert = [&](double sum) {
      return SumOfPowers{sum, PowerNorm<T>{parameter}.root(sum), 1};
    };
    migrate<double>(saved, convert, health_of_squares<double>);
  }
}

}  // namespace

void migrate_from_version_1(Op op, DType elements, std::optional<DType> chosen,
                            SavedStates& states) {
  const Binding binding(Builtin::of(op), elements, chosen);
  const DType cast = binding.cast();
  if (!is_float(cast) && !is_complex(cast)) return;
  const auto migrate_typed = cast == DType::complex128  ? migrate_as<Complex<double>>
                             : cast == DType::complex64 ? migrate_as<Complex<float>>
                             : cast == DType::float64   ? migrate_as<double>
                                                        : migrate_as<float>;
  // As a task, so that the program's rounding mode has no say.
  cpu::parallel_for(
      1, [&](int64_t /*task*/) { migrate_typed(binding.builtin().name, op.parameter(), states); });
}

std::string widened_integers(std::string_view states) {
  return converted<int32_t>(states, [](int32_t state) { return int64_t{state}; });
}

}  // namespace monofold::detail
