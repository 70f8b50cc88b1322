// A thread takes a row at a time, and finds its cut by selection among the candidates.
#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/cpu/allocating.hpp"
#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/transfer.hpp"
#include "sample/problem.hpp"

namespace monofold::detail::cpu {
namespace {

template <class T>
class RowSampler {
 public:
  explicit RowSampler(const SampleProblem& problem)
      : problem_(problem),
        transfer_(problem, 0, dtype_of<T>),
        logits_(static_cast<std::size_t>(problem.length())),
        masses_(logits_.size()) {}

  void sample(int64_t row) {
    const auto at = [&](int operand) {
      return problem_.arrays.operands[operand].sequence(problem_.arrays.layout, row);
    };
    Array<double, kSampleOptions> options;
    for (int i = 0; i < kSampleOptions; ++i)
      options[i] = problem_.options.read(i, at(kFirstSampleOption + i));
    const Draw<T> draw(options, {load_element<T>(at(1)), load_element<T>(at(2))}, length());
    transfer_.copy(at(0), problem_.arrays.operands[0].folded_strides[0],
                   reinterpret_cast<char*>(logits_.data()), sizeof(T), length());

    const int64_t index = draw.is_greedy ? first_best(draw.sum.largest) : drawn_index(draw);
    const T log_probability = draw.log_probability(logits_[index]);
    const auto write = [&](int operand, const auto& value) {
      find_copy(dtype_of<std::remove_cvref_t<decltype(value)>>, problem_.stored[operand])(
          reinterpret_cast<const char*>(&value), 0, at(operand), 0, 1);
    };
    write(kSampledIndex, index);
    write(kSampledIndex + 1, log_probability);
  }

 private:
  struct Candidate {
    T logit;
    int index;

    bool operator<(const Candidate& other) const {
      return logit > other.logit || (logit == other.logit && index < other.index);
    }
  };

  int length() const { return static_cast<int>(logits_.size()); }
  uint64_t mass(int index) const {
    return static_cast<uint64_t>(static_cast<int64_t>(masses_[index]));
  }

  int first_best(T best) const {
    const auto attains = [&](T x) { return Ranking<T, Prefer::largest>::attains(x, best); };
    return static_cast<int>(std::ranges::find_if(logits_, attains) - logits_.begin());
  }

  int drawn_index(const Draw<T>& draw) {
    if (draw.top_k > 0) return drawn_from_top_k(draw);
    vectorized([draw, logits = logits_.data(), masses = masses_.data(), count = length()] {
      for (int i = 0; i < count; ++i) masses[i] = draw.scaled_exp(logits[i]);
    });
    if (draw.top_p < 1) {
      const Candidate last = last_of_top_p(draw);
      for (int i = 0; i < length(); ++i)
        masses_[i] = last < Candidate{logits_[i], i} ? 0 : masses_[i];
    }
    return drawn_from(draw, length(), [](int i) { return i; });
  }

  // The candidates become the k best whenever there are twice as many.
  int drawn_from_top_k(const Draw<T>& draw) {
    const auto k = static_cast<std::size_t>(draw.top_k);
    const auto keep_best = [&] {
      std::nth_element(candidates_.begin(), candidates_.begin() + (draw.top_k - 1),
                       candidates_.end());
      candidates_.resize(k);
      return candidates_.back().logit;
    };
    candidates_.clear();
    T worst = quiet_nan<T>();
    for (int i = 0; i < length(); ++i) {
      if (logits_[i] <= worst) continue;
      candidates_.push_back({logits_[i], i});
      if (candidates_.size() == 2 * k) worst = keep_best();
    }
    keep_best();
    uint64_t total = 0;
    vectorized([&] {
      for (const Candidate& each : candidates_) {
        masses_[each.index] = draw.scaled_exp(each.logit);
        total += mass(each.index);
      }
    });
    if (draw.top_p < 1) keep_mass(draw.wanted_mass(total));
    std::ranges::sort(candidates_, {}, &Candidate::index);
    return drawn_from(draw, static_cast<int>(candidates_.size()),
                      [&](int i) { return candidates_[i].index; });
  }

  // Only one bucket of a histogram has candidates.
  Candidate last_of_top_p(const Draw<T>& draw) {
    constexpr int kBuckets = 512;
    const T rate = smaller(kBuckets / (kMassReach * draw.temperature), T{1e30F});
    const auto bucket_of = [&](int i) {
      return static_cast<int>(
          magnitude_up_to<T>((draw.sum.largest - logits_[i]) * rate, kBuckets - 1));
    };
    uint64_t buckets[kBuckets] = {};
    for (int i = 0; i < length(); ++i) buckets[bucket_of(i)] += mass(i);
    uint64_t wanted = draw.wanted_mass(std::accumulate(buckets, buckets + kBuckets, uint64_t{0}));
    int bucket = 0;
    for (; buckets[bucket] < wanted; ++bucket) wanted -= buckets[bucket];
    candidates_.clear();
    for (int i = 0; i < length(); ++i) {
      if (bucket_of(i) == bucket) candidates_.push_back({logits_[i], i});
    }
    keep_mass(wanted);
    return candidates_.back();
  }

  // Leaves the fewest best candidates that have this mass, with the worst of them last.
  void keep_mass(uint64_t wanted) {
    auto first = candidates_.begin();
    for (auto end = candidates_.end(); end - first > 1;) {
      const auto middle = first + (end - first) / 2;
      std::nth_element(first, middle, end);
      uint64_t better = 0;
      for (auto each = first; each != middle; ++each) better += mass(each->index);
      if (better >= wanted) {
        end = middle;
      } else {
        wanted -= better;
        first = middle;
      }
    }
    candidates_.erase(first + 1, candidates_.end());
  }

  template <class IndexOf>
  int drawn_from(const Draw<T>& draw, int count, const IndexOf& index_of) const {
    uint64_t total = 0;
    for (int i = 0; i < count; ++i) total += draw.kept(mass(index_of(i)));
    const uint64_t drawn = draw.drawn_mass(total);
    uint64_t running = 0;
    for (int i = 0;; ++i) {
      running += draw.kept(mass(index_of(i)));
      if (running > drawn) return index_of(i);
    }
  }

  const SampleProblem& problem_;
  const Transfer transfer_;
  std::vector<T> logits_;
  std::vector<float> masses_;  // before they are rounded down
  std::vector<Candidate> candidates_;
};

template <class T>
void sample_rows(const SampleProblem& problem) {
  const int64_t unit = ceil_div(least_task_length() / 4, problem.length());
  with_allocating_tasks(
      [&](const auto& work) { parallel_ranges(problem.sequences(), max<int64_t>(unit, 1), work); },
      [&](int64_t first, int64_t end) {
        RowSampler<T> sampler(problem);
        for (int64_t row = first; row < end; ++row) sampler.sample(row);
      });
}

}  // namespace

void sample(const SampleProblem& problem) {
  problem.cast[0] == DType::float64 ? sample_rows<double>(problem) : sample_rows<float>(problem);
}

}  // namespace monofold::detail::cpu
