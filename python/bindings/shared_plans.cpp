#include "shared_plans.hpp"

#include <map>
#include <mutex>

namespace monofold::python {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::pair<int64_t, int>, Plan> plans;
};

Registry& registry() {
  static auto& only = *new Registry;
  return only;
}

}  // namespace

SharedPlan::SharedPlan(int64_t key, int gpu, const Plan& plan) : key_(key, gpu) {
  const std::scoped_lock lock(registry().mutex);
  registry().plans.insert_or_assign(key_, plan);
}

SharedPlan::~SharedPlan() {
  std::unique_lock lock(registry().mutex);
  const auto removed = registry().plans.extract(key_);
  lock.unlock();  // Freeing a plan may wait for the GPU.
}

std::optional<Plan> SharedPlan::find(int64_t key, int gpu) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().plans.find({key, gpu});
  return found != registry().plans.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace monofold::python
