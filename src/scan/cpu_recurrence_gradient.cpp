// Neighbouring sequences take each run side by side, in a vector's lanes.
#include <memory>
#include <vector>

#include "runtime/cpu/allocating.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "scan/recurrence_gradient.hpp"

namespace monofold::detail::cpu {
namespace {

using Call = RecurrenceGradientCall;

constexpr int kMostLanes = 256;
constexpr int kSpreadLanes = 16;
// With padding, so that the steps share no cache set.
using Runs = float[kGradientRun][kMostLanes + 16];

template <class T>
class Lanes {
 public:
  Lanes(const Call& call, int role, int64_t first, int count) : count_(count) {
    for (int i = 0; i < count; ++i) {
      steps_[i] = Steps(call, role, first + i);
      are_adjacent_ &= steps_[i].first == steps_[0].first + i * sizeof(T);
    }
  }

  // `next` is the run that will follow.
  void read(int run, int next, float beyond, Runs& to) const {
    const int ends = for_each_step(run, next, [to = to](int k, int lane, const char* from) {
      to[k][lane] = convert<float>(load_element<T>(from));
    });
    for (int k = ends; k < kGradientRun; ++k) std::fill_n(to[k], count_, beyond);
  }

  void write(int run, int next, const Runs& from) const {
    for_each_step(run, next, [from = from](int k, int lane, char* to) {
      store_element(to, convert_result<T>(from[k][lane] + 0));
    });
  }

 private:
  // Gives the number of the run's steps. A processor's own prefetcher loses so many streams.
  int for_each_step(int run, int next, const auto& visit) const {
    constexpr int kPerLine = 64 / sizeof(T);
    const int steps = clamp(steps_[0].count - run * kGradientRun, 0, kGradientRun);
    const int64_t stride = steps_[0].stride;
    const int64_t offset = stride * run * kGradientRun;
    const int64_t ahead = stride * (next - run) * kGradientRun;
    if (are_adjacent_) {
      vectorized([=, first = steps_[0].first + offset, count = count_] {
        for (int k = 0; k < steps; ++k) {
          char* line = first + k * stride;
          for (int lane = 0; lane < count; lane += kPerLine)
            __builtin_prefetch(line + ahead + lane * sizeof(T), 0, 2);
#ifndef __clang__
#pragma GCC ivdep
#endif
          for (int lane = 0; lane < count; ++lane) visit(k, lane, line + lane * sizeof(T));
        }
      });
    } else {
      vectorized([=, all = steps_, count = count_] {
        for (int lane = 0; lane < count; ++lane) {
          char* line = all[lane].first + offset;
          __builtin_prefetch(line + 4 * ahead, 0, 2);
#pragma GCC unroll 8
          for (int k = 0; k < steps; ++k) visit(k, lane, line + k * stride);
        }
      });
    }
    return steps;
  }

  Steps steps_[kMostLanes];
  int count_;
  bool are_adjacent_ = true;
};

// One run of each lane. The results take the places of `grads` and `terms`.
struct Tile {
  Runs gates, terms, grads;
  double products[kMostLanes], gradients[kMostLanes], adjoints[kMostLanes];

  static auto lane_of(const Runs& runs, int lane) {
    return [&runs, lane](int k) { return runs[k][lane]; };
  }

  void advance(int lanes, const double* before, double* __restrict after) const {
    for (int i = 0; i < lanes; ++i) {
      after[i] =
          RunMap(lane_of(gates, i), lane_of(terms, i), [](int) { return 0.0F; }).after(before[i]);
    }
  }

  void differentiate(int lanes, const double* __restrict states) {
    for (int i = 0; i < lanes; ++i) {
      const RunMap map(lane_of(gates, i), lane_of(terms, i), lane_of(grads, i));
      products[i] = map.product, gradients[i] = map.gradient;
      differentiate_run(
          lane_of(gates, i), lane_of(terms, i), lane_of(grads, i), states[i], adjoints[i],
          [&](int k, float of_b, float of_a) { grads[k][i] = of_b, terms[k][i] = of_a; });
    }
  }
};

template <class T>
void differentiate(const Call& call, int64_t first, int lanes) {
  const auto of = [&](int role) { return Lanes<T>(call, role, first, lanes); };
  const Lanes<T> grad = of(Call::kGrad), b = of(Call::kB), a = of(Call::kA);
  const Lanes<T> of_b = of(Call::kOfB), of_a = of(Call::kOfA);
  const int runs = ceil_div(call.length(), kGradientRun);
  std::vector<double> states(int64_t{runs + 1} * lanes);
  std::vector<Adjoint> adjoints(lanes);
  const auto before = [&](int run) { return states.data() + int64_t{run} * lanes; };
  const auto tile = std::make_unique_for_overwrite<Tile>();
  for (int i = 0; i < lanes; ++i) states[i] = Steps(call, Call::kInitial, first + i).read<float>(0);
  for (int run = 0; run < runs && call.has_terms; ++run) {
    a.read(run, run + 1, 1, tile->gates), b.read(run, run + 1, 0, tile->terms);
    vectorized([&] { tile->advance(lanes, before(run), before(run + 1)); });
  }
  for (int run = runs - 1; run >= 0; --run) {
    a.read(run, run - 1, 1, tile->gates), b.read(run, run - 1, 0, tile->terms);
    grad.read(run, run - 1, 0, tile->grads);
    vectorized([&] {
      for (int i = 0; i < lanes; ++i) tile->adjoints[i] = adjoints[i].value;
      tile->differentiate(lanes, before(run));
      for (int i = 0; i < lanes; ++i) adjoints[i].pass(tile->products[i], tile->gradients[i]);
    });
    of_b.write(run, run - 1, tile->grads), of_a.write(run, run - 1, tile->terms);
  }
  for (int i = 0; i < lanes; ++i) {
    adjoints[i].check(before(runs)[i]);
    finish_gradient<T>(call, first + i, adjoints[i]);
  }
}

}  // namespace

void recurrence_gradient(const Call& call, DType type) {
  vector_loops();  // which may throw, as nothing in a task may
  const auto function = type == DType::float32   ? differentiate<float>
                        : type == DType::float16 ? differentiate<float16>
                                                 : differentiate<bfloat16>;
  const bool in_columns = call.operands[Call::kOfB].kept_strides[0] == size_of(type);
  const int64_t lanes = in_columns ? kMostLanes : kSpreadLanes;
  const int64_t unit = round_up(ceil_div(least_task_length(), call.length()), kSpreadLanes);
  with_allocating_tasks(
      [&](const auto& work) { parallel_ranges(call.layout.kept.count, unit, work); },
      [&](int64_t first, int64_t end) {
        for (; first < end; first += lanes)
          function(call, first, static_cast<int>(min(lanes, end - first)));
      });
}

}  // namespace monofold::detail::cpu
