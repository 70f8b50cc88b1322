#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/detail/plan/tuning.hpp>

namespace monofold::detail {

Tuning& tuning() {
  static Tuning current;
  return current;
}

int64_t cpu::least_task_length() { return tuning().cpu_task_length; }

}  // namespace monofold::detail
