// Runs of an operator whose combine is expensive, but whose runs mostly get by with plain
// arithmetic.
//
// Such an operator has lift_plain(x, index), and a class template Run<N> as in
// ops/parts/affine_run.hpp. A run that is not exact is done again with the operator's own states.
#pragma once

#include <monofold/core/tree.hpp>

namespace monofold::detail {

template <class Op>
concept HasPlainRuns = requires { typename Op::template Run<1>; };

// Only the first `count` elements exist. The others change nothing.
template <class Op, int N>
MONOFOLD_INLINE auto plain_run(const Op& op, const Array<typename Op::Input, N>& inputs, int count,
                               int64_t index) {
  using Run = typename Op::template Run<N>;
  Array<typename Run::Map, N> maps;
  MONOFOLD_UNROLL
  for (int k = 0; k < N; ++k) maps[k] = op.lift_plain(inputs[k], index + k);
  if (count < N) [[unlikely]] {
    MONOFOLD_UNROLL
    for (int k = 0; k < N; ++k) maps[k] = k < count ? maps[k] : Run::identity();
  }
  return Run{maps};
}

template <class Op, int N>
MONOFOLD_INLINE typename Op::State fold_plain_run(const Op& op,
                                                  const Array<typename Op::Input, N>& inputs,
                                                  int count, int64_t index) {
  auto run = plain_run(op, inputs, count, index);
  if (!run.is_in_bounds()) [[unlikely]]
    return fold_in_loop(op, inputs, count, index);
  return run.state_of(run.scan());
}

// The results of a run, from the operator's own states. for_each_sibling(visit) lists the run's
// left siblings, lowest first.
MONOFOLD_EITHER_SIDE
template <bool Exclusive, class Op, int N, class Siblings>
MONOFOLD_INLINE Array<typename Op::Output, N> scan_in_loop(const Op& op,
                                                           const Array<typename Op::Input, N>& run,
                                                           int64_t index,
                                                           const Siblings& for_each_sibling) {
  using State = typename Op::State;
  const auto inputs = copy_for_loop(run);
  Array<typename Op::Output, N> results;
  RunningFold<Op, N> fold;
  State next = op.identity();
  MONOFOLD_NO_UNROLL
  for (int k = 0; k < N; ++k) {
    State state = next;
    next = fold.append(op, k, lift(op, inputs[k], index + k));
    if (!Exclusive) state = next;
    bool is_empty = Exclusive && k == 0;
    for_each_sibling([&](const State& sibling) {
      state = is_empty ? sibling : op.combine(sibling, state);
      is_empty = false;
    });
    results[k] = op.finish(state);
  }
  return copy_for_loop(results);
}

// The same by plain arithmetic, if that is exact. read_again() gives the inputs once more.
MONOFOLD_EITHER_SIDE
template <bool Exclusive, class Op, int N, class Read, class Siblings>
MONOFOLD_INLINE Array<typename Op::Output, N> scan_plain_run(
    const Op& op, const Array<typename Op::Input, N>& inputs, const Read& read_again, int64_t index,
    const Siblings& for_each_sibling) {
  auto run = plain_run(op, inputs, N, index);
  const bool is_in_bounds = run.is_in_bounds();
  run.scan();
  if constexpr (Exclusive) run.make_exclusive();
  typename decltype(run)::Siblings siblings;
  for_each_sibling([&](const typename Op::State& sibling) {
    siblings.pass(sibling, [&](const auto& map) { run.take_in(map); });
  });
  if (!is_in_bounds || !siblings.suit(run)) [[unlikely]] {
    asm volatile("" ::: "memory");  // or the inputs would be kept in registers for this
    return scan_in_loop<Exclusive>(op, read_again(), index, for_each_sibling);
  }
  Array<typename Op::Output, N> results;
  MONOFOLD_UNROLL
  for (int k = 0; k < N; ++k) results[k] = siblings.result(run, k);
  return results;
}

}  // namespace monofold::detail
