// Plans that a program which XLA compiled can find by a key, on any thread. The program also has
// the arrays that describe a plan, and plans again from them if this one is gone or elsewhere.
#pragma once

#include <monofold/segments.hpp>
#include <monofold/sparse.hpp>

#include <variant>

namespace monofold::python {

using Plan = std::variant<Segments, CsrMatrix>;

class SharedPlan {
 public:
  // `gpu` is an ordinal, or kOnCpu.
  SharedPlan(int64_t key, int gpu, const Plan& plan);
  ~SharedPlan();
  SharedPlan(const SharedPlan&) = delete;
  SharedPlan& operator=(const SharedPlan&) = delete;

  static std::optional<Plan> find(int64_t key, int gpu);

 private:
  std::pair<int64_t, int> key_;
};

}  // namespace monofold::python
