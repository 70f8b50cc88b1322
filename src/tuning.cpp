#include <monofold/plan/tuning.hpp>

namespace monofold::detail {

Tuning& tuning() {
  static Tuning current;
  return current;
}

}  // namespace monofold::detail
