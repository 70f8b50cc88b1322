// A block goes forwards through its sequences for the state before each tile, and then backwards.
// One thread for each sequence carries the states from run to run.
#pragma once

#include <monofold/detail/device/warp.cuh>
#include <monofold/detail/scan/recurrence_gradient.hpp>

namespace monofold::detail::cuda {

// If `InRows`, a warp has consecutive runs of one sequence, and moves them in memory's order.
template <class T, int Threads, bool InRows>
class RecurrenceGradient {
  using Call = RecurrenceGradientCall;
  using Run = Array<float, kGradientRun>;

 public:
  using Arguments = RecurrenceGradientArguments;
  static constexpr int kMaxThreads = Threads;
  static constexpr int kMinBlocks = 512 / Threads;

  MONOFOLD_DEVICE static void run(const Arguments& arguments) {
    const Call& call = arguments.call;
    const int abreast = 1 << arguments.sequence_bits;
    const int runs = Threads >> arguments.sequence_bits;
    const int own = InRows ? thread_index() / runs : thread_index() & (abreast - 1);
    const int run =
        InRows ? thread_index() & (runs - 1) : thread_index() >> arguments.sequence_bits;
    const int64_t sequence = int64_t{block_index()} * abreast + own;
    const bool is_idle = sequence >= call.layout.kept.count;
    const bool leads = run == 0 && !is_idle;
    const auto steps = [&](int role) {
      Steps all(call, role, is_idle ? 0 : sequence);
      if (is_idle) all.count = 0;
      return all;
    };
    const Steps grad = steps(Call::kGrad), b = steps(Call::kB), a = steps(Call::kA);
    const Steps of_b = steps(Call::kOfB), of_a = steps(Call::kOfA);
    const int tiles = ceil_div(call.length(), runs * kGradientRun);
    const auto first_of = [&](int tile) { return (tile * runs + run) * kGradientRun; };
    const auto state_before = [&](int tile) -> double& {
      return static_cast<double*>(
          arguments.scratch.plain)[tile * call.layout.kept.count + sequence];
    };
    // A leader replaces each map's term and gradient by the states around that run.
    RunMap* maps = shared<Array<RunMap, Threads>>().items + thread_index();
    const int apart = InRows ? 1 : abreast;

    double state = steps(Call::kInitial).template read<float>(0);
    MONOFOLD_NO_UNROLL
    for (int tile = 0; tile + 1 < tiles && call.has_terms; ++tile) {
      Run gates = load(a, first_of(tile), 1), terms = load(b, first_of(tile), 0);
      transpose<true>(gates), transpose<true>(terms);
      sync_block();
      *maps = RunMap(each_of(gates), each_of(terms), [](int) { return 0.0F; });
      sync_block();
      if (!leads) continue;
      state_before(tile) = state;
      for (int i = 0; i < runs; ++i) state = maps[i * apart].after(state);
    }
    Adjoint adjoint;
    MONOFOLD_NO_UNROLL
    for (int tile = tiles - 1; tile >= 0; --tile) {
      Run gates = load(a, first_of(tile), 1), terms = load(b, first_of(tile), 0);
      Run grads = load(grad, first_of(tile), 0);
      if (leads && tile + 1 < tiles && call.has_terms) state = state_before(tile);
      transpose<true>(gates), transpose<true>(terms), transpose<true>(grads);
      if (tile + 1 == tiles) sync_block();
      *maps = RunMap(each_of(gates), each_of(terms), each_of(grads));
      sync_block();
      if (leads) carry(maps, apart, runs, state, adjoint, call.has_terms);
      sync_block();
      forget_doubles(gates), forget_doubles(terms), forget_doubles(grads);
      differentiate_run(
          each_of(gates), each_of(terms), each_of(grads), maps->term, maps->gradient,
          [&](int k, float first, float second) { grads[k] = first, terms[k] = second; });
      transpose<false>(grads), transpose<false>(terms);
      store(of_b, first_of(tile), grads), store(of_a, first_of(tile), terms);
    }
    sync_block();
    if (leads) finish_gradient<T>(call, sequence, adjoint);
  }

 private:
  MONOFOLD_DEVICE static auto each_of(const Run& run) {
    return [&run](int k) { return run[k]; };
  }

  // The compiler would otherwise keep the widened steps from the map, and spill them.
  MONOFOLD_DEVICE static void forget_doubles(Run& run) {
    MONOFOLD_UNROLL
    for (float& x : run.items) x = bit_cast<float>(in_register(bit_cast<int>(x)));
  }

  MONOFOLD_DEVICE static void carry(RunMap* maps, int apart, int runs, double state,
                                    Adjoint& adjoint, bool has_terms) {
    constexpr int kAtOnce = kRunsCarriedAtOnce;
    MONOFOLD_NO_UNROLL
    for (int done = 0; done < runs; done += kAtOnce) {
      RunMap earlier[kAtOnce];
      RunMap later[kAtOnce];
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i)
        earlier[i] = maps[(done + i) * apart], later[i] = maps[(runs - 1 - done - i) * apart];
      MONOFOLD_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        maps[(done + i) * apart].term = state;
        state = earlier[i].after(state);
        maps[(runs - 1 - done - i) * apart].gradient = adjoint.value;
        adjoint.pass(later[i].product, later[i].gradient);
      }
    }
    if (has_terms) adjoint.check(state);
  }

  // Calls visit(k, address) for those of the steps that this thread moves which exist.
  MONOFOLD_DEVICE static void for_each_step(const Steps& steps, int first, const auto& visit) {
    constexpr int kApart = InRows ? kWarpSize : 1;
    if constexpr (InRows) first -= lane_index() * (kGradientRun - 1);
    char* address = steps.first + first * steps.stride;
    const int left = steps.count - first;
    MONOFOLD_UNROLL
    for (int k = 0; k < kGradientRun; ++k) {
      if (k * kApart < left) visit(k, address);
      address = advanced(address, kApart * steps.stride);
    }
  }

  MONOFOLD_DEVICE static Run load(const Steps& steps, int first, float beyond) {
    Array<T, kGradientRun> stored;
    MONOFOLD_UNROLL
    for (T& x : stored.items) x = convert<T>(beyond);
    for_each_step(steps, first, [&](int k, char* from) { stored[k] = load_element<T>(from); });
    Run run;
    MONOFOLD_UNROLL
    for (int k = 0; k < kGradientRun; ++k) run[k] = convert<float>(stored[k]);
    return run;
  }

  MONOFOLD_DEVICE static void store(const Steps& steps, int first, const Run& run) {
    for_each_step(steps, first,
                  [&](int k, char* to) { store_element(to, convert_result<T>(run[k] + 0)); });
  }

  // From memory's order to the threads' runs, or back.
  template <bool ToRuns>
  MONOFOLD_DEVICE static void transpose(Run& run) {
    if constexpr (InRows) {
      using Stage = Array<float, (kWarpSize + 1) * kGradientRun>;
      float* stage = shared<Array<Stage, Threads / kWarpSize>>()[warp_index()].items;
      const auto at = [&](bool is_of_run, int k) -> float& {
        const int lane = lane_index();
        return stage[is_of_run ? lane * kGradientRun + lane / 2 + k : k * (kWarpSize + 1) + lane];
      };
      sync_warp();
      MONOFOLD_UNROLL
      for (int k = 0; k < kGradientRun; ++k) at(!ToRuns, k) = run[k];
      sync_warp();
      MONOFOLD_UNROLL
      for (int k = 0; k < kGradientRun; ++k) run[k] = at(ToRuns, k);
    }
  }
};

}  // namespace monofold::detail::cuda
