// Draws one element of each row, with a block or a cluster, after a reduction has left its sums.
//
// A rough histogram suggests an interval of logits that holds the cut. One pass then finds the
// exact mass above that, and lists the logits inside it. A radix selection among those gives the
// cut. The suggestion decides only how long this takes: if it was wrong, the interval is the whole
// range.
#pragma once

#include <monofold/detail/sample/range.cuh>
#include <monofold/detail/sample/tallies.cuh>

namespace monofold::detail::cuda {

template <class In, class Out, bool IsDense, bool InCluster, int Blocks>
class Sample {
 public:
  using Arguments = KernelArguments<SampleTiling, kSampleOperands>;
  static constexpr int kMaxThreads = kMostSampleWarps * kWarpSize;
  static constexpr int kMinBlocks = Blocks;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    Sample sample(call);
    const Cut cut = sample.find_cut();
    sample.draw_from(cut);
  }

 private:
  using T = Computed<Out>;
  using Order = Ranking<T, Prefer::largest>;
  using Key = Bits<T>;
  using Sums = Tallies<InCluster>;
  using Bucket = typename Sums::Bucket;
  static constexpr int kBuckets = Sums::kBuckets;
  static constexpr uint64_t kAllTies = kLongestSampledRow;

  // What is kept: every larger logit, and the first so many of those that equal it.
  struct Cut {
    T logit;
    uint64_t ties;
    uint64_t mass;  // of those that were listed
    bool is_found;
  };

  // A warp's range that holds the drawn element, and the kept mass and ties before it.
  struct Winner {
    int first;
    int end;
    Tally before;
  };

  MONOFOLD_DEVICE explicit Sample(const Arguments& call)
      : call_(call),
        sums_(call.tiling.parts),
        row_(static_cast<int>(block_index()) / (InCluster ? call.tiling.parts : 1)),
        logits_(at(0), call.arrays.operands[0].folded_strides[0], length(), call.tiling,
                sums_.part()),
        draw_(read_options(), {load_element<T>(at(1)), load_element<T>(at(2))}, length()) {}

  MONOFOLD_DEVICE int length() const { return static_cast<int>(call_.arrays.layout.folded.count); }

  MONOFOLD_DEVICE char* at(int operand) const {
    return call_.arrays.operands[operand].sequence(call_.arrays.layout, row_);
  }

  // A lane reads each.
  MONOFOLD_DEVICE Array<double, kSampleOptions> read_options() const {
    const int own = min<int>(lane_index(), kSampleOptions - 1);
    const double mine = call_.tiling.options.read(own, at(kFirstSampleOption + own));
    Array<double, kSampleOptions> options;
    MONOFOLD_UNROLL
    for (int i = 0; i < kSampleOptions; ++i) options[i] = shuffle(mine, i);
    return options;
  }

  MONOFOLD_DEVICE Cut find_cut() {
    const T largest = draw_.sum.largest;
    const bool has_k = draw_.top_k > 0;
    const bool has_p = draw_.top_p < 1;
    const bool is_cut = !draw_.is_greedy && (has_k || has_p);
    // With no cut, only -inf is not above the interval.
    Interval<T> interval{highest<T>(), lowest<T>()};
    if (draw_.is_greedy) interval = {largest, largest};
    if (is_cut) interval = suggest_interval(!has_k);
    MONOFOLD_NO_UNROLL
    for (;; interval = {lowest<T>(), largest}) {
      Tally above{};  // its count is the mass of the whole range
      if (draw_.is_greedy || has_k) {
        logits_.template list<16>(interval, [](T /*x*/) {});
      } else {
        above = weigh_and_list(interval);
      }
      if (!is_cut) return {interval.high, draw_.is_greedy ? uint64_t{1} : 0, 0, true};

      uint64_t wanted = draw_.top_k;
      if (!has_k) {
        const Tally total = sums_.prefix(warp_total(above)).total;
        wanted = draw_.wanted_mass(total.count);
        if (wanted <= total.mass) continue;
        wanted -= total.mass;
      }
      MONOFOLD_NO_UNROLL
      for (bool by_mass = !has_k;; by_mass = true) {
        const Cut cut = select(by_mass, wanted, interval);
        if (!cut.is_found) break;
        if (by_mass || !has_p) return cut;
        interval.low = cut.logit;
        wanted = draw_.wanted_mass(cut.mass);
      }
    }
  }

  // Buckets are equal steps down from the largest logit. For top_k, the interval reaches up to
  // that.
  MONOFOLD_DEVICE Interval<T> suggest_interval(bool by_mass) {
    constexpr float kUnit = 1 << 10;
    const T largest = draw_.sum.largest;
    const auto temperature = static_cast<float>(draw_.temperature);
    // The mean exponential tells how far the logits spread.
    const float mean_gap = log1p_in_range(
        rough_quotient(static_cast<float>(length()), 1 + static_cast<float>(draw_.sum.rest)) - 1);
    float reach = max(4 * mean_gap, 1e-5F) * max(temperature, 1.0F);
    if (by_mass) reach = min(reach, kMassReach * temperature);
    const float step = clamp(reach, 1e-30F, 1e30F) / kBuckets;
    const float rate = 1 / step;
    const float decay = by_mass ? min(step / temperature, 1.0F) : 0;

    // An element counts by its share of the mass at its bucket's top. Equal logits would queue for
    // one word, so each lane adds up its neighbours first.
    Bucket* buckets = sums_.new_histogram();
    int pending = 0;
    int bucket = 0;
    const float top = by_mass ? kUnit : 1;
    const auto count = [&](T x) {
      const float steps = smaller(static_cast<float>(largest - x) * rate, kBuckets - 1.0F);
      const auto own = static_cast<int>(steps);
      if (own != bucket) fetch_add(&buckets[bucket].count, pending), pending = 0;
      bucket = own;
      const float share = monofold::fma(steps - static_cast<float>(own), -decay * kUnit, top);
      // Adding this leaves an integer in the lowest bits.
      pending += x == lowest<T>() && by_mass ? 0 : bit_cast<int>(share + 0x1p23F) & 0xffff;
    };
    // Few threads have two of a few largest logits, and k threads' largest are k logits.
    const bool are_few = !by_mass && draw_.top_k <= block_size() * call_.tiling.parts / 2;
    if (are_few) {
      T own = lowest<T>();
      logits_.template for_each<16>([&](T x) { own = larger(own, x); });
      count(own);
    } else {
      logits_.template for_each<8>(count);
    }
    fetch_add(&buckets[bucket].count, pending);

    const auto tally_of = [&](Bucket own, int i) {
      const uint64_t count = own.tally().count;
      const auto mass = exp_parts<30, true>(max(-decay * static_cast<float>(i), -80.0F));
      const auto each = bit_cast<float>(bit_cast<uint32_t>(mass.fraction) + mass.exponent_bits);
      return Tally{count * static_cast<uint32_t>(each), count};
    };
    const auto* ends = sums_.search(by_mass, tally_of, [&](int end, uint64_t total) -> uint64_t {
      if (!by_mass) return draw_.top_k;
      const auto share = static_cast<float>(draw_.top_p);
      const float margin = min(1e-3F, (1 - share) / 4);
      return static_cast<uint64_t>(static_cast<float>(total) *
                                   max(share + (end == 0 ? -margin : margin), 0.0F));
    });
    const auto edge = [&](float steps) { return largest - static_cast<T>(steps * step); };
    return {ends[1].bucket == kBuckets - 1 ? lowest<T>()
                                           : edge(static_cast<float>(ends[1].bucket) + 1.01F),
            by_mass ? edge(max(static_cast<float>(ends[0].bucket) - 0.01F, 0.0F)) : largest};
  }

  // Gives this thread's mass above the interval, and as the count its whole mass.
  MONOFOLD_DEVICE Tally weigh_and_list(Interval<T> interval) {
    Tally sums{};
    kept_above_ = 0;
    logits_.template list<8>(interval, [&](T x) {
      const uint64_t mass = draw_.mass(x);
      sums.count += mass;
      if (x > interval.high) sums.mass += mass, kept_above_ += draw_.kept(mass);
    });
    return sums;
  }

  // The shortest prefix of the ranking of those in the interval that has so much mass, or so many.
  MONOFOLD_DEVICE Cut select(bool by_mass, uint64_t wanted, Interval<T> interval) {
    Key low = Order::key_of(interval.low);
    Key high = Order::key_of(interval.high);
    uint64_t before = 0;
    MONOFOLD_NO_UNROLL
    while (true) {
      int shift = 0;
      while ((high - low) >> shift >= kBuckets) ++shift;
      Bucket* buckets = sums_.new_histogram();
      Tally pending{};
      int bucket = 0;
      logits_.for_each_listed([&](T x) {
        const Key key = Order::key_of(x);
        if (key < low || key > high) return;
        const auto own = static_cast<int>((high - key) >> shift);
        if (own != bucket && pending.count > 0) buckets[bucket].add(pending), pending = {};
        bucket = own;
        pending = pending + Tally{draw_.mass(x), 1};
      });
      if (pending.count > 0) buckets[bucket].add(pending);

      const auto found = *sums_.search(
          by_mass, [](Bucket own, int /*i*/) { return own.tally(); },
          [&](int /*search*/, uint64_t /*total*/) { return wanted; });
      if (!found.is_reached) return {};
      wanted -= by_mass ? found.before.mass : found.before.count;
      before += found.before.mass;
      high -= static_cast<Key>(found.bucket) << shift;
      low = high - min<Key>(high - low, (Key{1} << shift) - 1);
      const T logit = Order::value_of(low);
      if (found.within.count == (by_mass ? 1 : wanted))
        return {logit, kAllTies, before + found.within.mass, true};
      if (shift == 0) {
        const uint64_t each = draw_.mass(logit);
        const uint64_t ties = by_mass ? (wanted - 1) / each + 1 : wanted;
        return {logit, ties, before + ties * each, true};
      }
    }
  }

  // Tallies have the kept mass above the cut, and count its ties.
  MONOFOLD_DEVICE void draw_from(const Cut& cut) {
    const auto tally_of = [&](T x) {
      return Tally{x > cut.logit ? draw_.kept(draw_.mass(x)) : 0, Order::attains(x, cut.logit)};
    };
    const uint64_t tie_mass = draw_.is_greedy ? 1 : draw_.kept(draw_.mass(cut.logit));
    const auto mass_of = [&](Tally tally) {
      return tally.mass + tie_mass * min(tally.count, cut.ties);
    };
    Tally own{kept_above_, 0};
    logits_.for_each_listed([&](T x) { own = own + tally_of(x); });
    own = warp_total(own);
    const auto of_row = sums_.prefix(own);
    const uint64_t drawn = draw_.is_greedy ? 0 : draw_.drawn_mass(mass_of(of_row.total));
    const auto holds_draw = [&](Tally before, Tally within) {
      return mass_of(before) <= drawn && drawn < mass_of(before + within);
    };
    auto& winner = shared<Winner>();
    if (thread_index() == 0) winner.end = 0;
    sync_block();
    if (lane_index() == 0 && holds_draw(of_row.before, own))
      winner = {logits_.first(), logits_.end(), of_row.before};
    Sums::sync_row();
    if (winner.end == 0) return;

    // The whole block looks through that range.
    const int each = ceil_div(winner.end - winner.first, block_size());
    const int first = winner.first + thread_index() * each;
    own = {};
    MONOFOLD_NO_UNROLL
    for (int i = first; i < min(first + each, winner.end); ++i) own = own + tally_of(logits_[i]);
    const Tally running = running_total(own);
    Tally before = winner.before + running - own +
                   sums_.prefix(shuffle(running, kWarpSize - 1), /*is_of_row=*/false).before;
    if (!holds_draw(before, own)) return;
    int index = first;
    MONOFOLD_NO_UNROLL
    while (mass_of(before = before + tally_of(logits_[index])) <= drawn) ++index;
    call_.tiling.index_bytes == 4 ? store_element<int32_t>(at(kSampledIndex), index)
                                  : store_element<int64_t>(at(kSampledIndex), index);
    store_element(at(kSampledIndex + 1),
                  convert_result<Out>(draw_.log_probability(logits_[index])));
  }

  const Arguments& call_;
  Sums sums_;
  int row_;
  LogitRange<In, Out, IsDense> logits_;
  const Draw<T> draw_;
  uint64_t kept_above_ = 0;  // the interval
};

}  // namespace monofold::detail::cuda
