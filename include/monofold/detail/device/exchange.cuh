// The tree order across lanes, for states that are expensive to pass between them.
#pragma once

#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

// Folds up to 2^Height spans, of which each lane of a group has one run, with about one combine for
// each span in place of one for each level. Two spans are halved at once: half of the lanes pair
// the runs of one, and the others those of the other.
template <int Lanes, int Height, class Op>
class SpanExchange {
  using State = typename Op::State;

 public:
  // Only the first `runs` exist.
  MONOFOLD_DEVICE SpanExchange(const Op& op, int runs) : op_(op), runs_(runs) {}

  // Takes this lane's total of each span in turn, up to a power of two of them.
  MONOFOLD_DEVICE void push(int span, const State& total) {
    total_ = total;
    halve<0>(span);
  }

  // The group's first lane gets the fold of 2^height spans. The lowest bits of a lane's number tell
  // which span it has a part of, so they are folded last.
  MONOFOLD_DEVICE State finish(int height) {
    const int span = lane_ & ((1 << height) - 1);
    MONOFOLD_NO_UNROLL
    for (int step = 1 << height; step < Lanes << height; step *= 2) {
      const State later = shuffle_xor(total_, step < Lanes ? step : step / Lanes);
      if (span * Lanes + (lane_ - span) + step < runs_) total_ = op_.combine(total_, later);
    }
    return total_;
  }

 private:
  template <int Level>
  MONOFOLD_DEVICE void halve(int span) {
    if constexpr (Level < Height) {
      constexpr int kDistance = 1 << Level;
      constexpr int kLow = 2 * kDistance - 1;
      if ((span & kDistance) == 0) {
        waiting_[Level] = total_;
        return;
      }
      const bool takes_later = (lane_ & kDistance) != 0;
      const State other = shuffle_xor(select(takes_later, waiting_[Level], total_), kDistance);
      const State right = select(takes_later, total_, other);
      total_ = select(takes_later, other, waiting_[Level]);
      if ((span - kLow + (lane_ & kLow)) * Lanes + (lane_ & ~kLow) + kDistance < runs_)
        total_ = op_.combine(total_, right);
      halve<Level + 1>(span);
    }
  }

  // Word by word, which keeps both in registers.
  MONOFOLD_DEVICE static State select(bool first, const State& a, const State& b) {
    auto chosen = Words<State>::of(a);
    const auto other = Words<State>::of(b);
    MONOFOLD_UNROLL
    for (int i = 0; i < chosen.kCount; ++i)
      chosen.words[i] = first ? chosen.words[i] : other.words[i];
    return chosen.value();
  }

  const Op& op_;
  const int runs_;
  const int lane_ = lane_index() & (Lanes - 1);
  State waiting_[Height] = {};
  State total_{};
};

// In place of the one in warp.cuh, for a source that asks for it.
template <int Lanes, int Unroll, class Op, class Source>
  requires(Source::kExchanges)
MONOFOLD_DEVICE typename Op::State fold_with_lanes(const Op& op, const Source& source,
                                                   int64_t first, int64_t count) {
  constexpr int kRun = Source::kRun;
  constexpr int kSpan = Lanes * kRun;
  constexpr int kHeight =
      floor_log2(Unroll > 1 ? Unroll : min(Lanes, sizeof(typename Op::State) > 16 ? 4 : 8));
  constexpr int kRound = kSpan << kHeight;
  const int mine = (lane_index() & (Lanes - 1)) * kRun;
  const auto rounds = static_cast<int>(ceil_div(static_cast<uint64_t>(count), kRound));
  return fold_in_turn<kMaxStepHeight, 1>(op, rounds, [&](int round) {
    const int64_t start = first + int64_t{round} * kRound + mine;
    const auto left = static_cast<int>(min<int64_t>(count - int64_t{round} * kRound, 2 * kRound));
    SpanExchange<Lanes, kHeight, Op> exchange(op, ceil_div(left, kRun));
    const auto length_of = [&](int span) { return clamp(left - span * kSpan - mine, 0, kRun); };
    const auto fold = [&](const typename Source::Fetched& run, int span, int length) {
      return length > 0 ? source.fold(run, start + span * kSpan, length) : op.identity();
    };
    if constexpr (Unroll > 1) {
      const auto fold_spans = [&](const auto& length) {
        typename Source::Fetched runs[Unroll];
        MONOFOLD_UNROLL
        for (int u = 0; u < Unroll; ++u) runs[u] = source.fetch(start + u * kSpan, length(u));
        MONOFOLD_UNROLL
        for (int u = 0; u < Unroll; ++u) exchange.push(u, fold(runs[u], u, length(u)));
      };
      left >= kRound ? fold_spans([](int /*span*/) { return Source::kRun; })
                     : fold_spans(length_of);
      return exchange.finish(kHeight);
    } else {
      int height = 0;
      while (height < kHeight && kSpan << height < left) ++height;
      MONOFOLD_NO_UNROLL
      for (int span = 0; span < 1 << height; ++span) {
        const auto fold_span = [&](int length) {
          return fold(source.fetch(start + span * kSpan, length), span, length);
        };
        // Whole spans get a copy of the code in which no length is checked.
        exchange.push(span, (span + 1) * kSpan <= left ? fold_span(kRun)
                            : span * kSpan < left      ? fold_span(length_of(span))
                                                       : op.identity());
      }
      return exchange.finish(height);
    }
  });
}

}  // namespace monofold::detail::cuda
