// One pass gathers a sequence's keys, and a quickselect finds the wanted ones. Of a long sequence,
// a sample first suggests the narrow range in which they lie, as in Floyd and Rivest's method. If
// it was wrong, the pass is made again for all keys.
#include <monofold/detail/plan/tuning.hpp>

#include <cmath>
#include <vector>

#include "runtime/cpu/allocating.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/stage.hpp"
#include "select/cpu_quickselect.hpp"
#include "select/problem.hpp"

namespace monofold::detail::cpu {
namespace {

// T is the type in which the elements are staged.
template <class T>
class QuantileFinder {
  using Key = typename OrderedKeys<T>::Key;

 public:
  explicit QuantileFinder(const QuantileProblem& problem)
      : problem_(problem),
        stage_(problem, {false, 0, problem.op.inputs, {dtype_of<T>, DType::boolean}}),
        widen_(find_copy(problem.stored[0], dtype_of<T>)),
        is_sampled_(length_ >= tuning().select_sampled_length &&
                    problem.q.size() <= kMostSampledQuantiles) {}

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int threads = threads_for(sequences * length_);
    if (sequences < 2 * threads && length_ > 2 * least_task_length())
      return run_range(0, sequences, threads);
    const int64_t unit = round_up(ceil_div(least_task_length(), max<int64_t>(length_, 1)), batch());
    with_allocating_tasks([&](const auto& work) { parallel_ranges(sequences, unit, work); },
                          [&](int64_t first, int64_t end) { run_range(first, end, 0); });
  }

 private:
  static constexpr std::size_t kMostSampledQuantiles = 5;
  static constexpr int kChunk = 1024;

  // The keys from `low` to `high` of a sequence, or of a part of one.
  struct Window {
    void open(Key from, Key to) {
      low = from, high = to;
      count = nans = under = 0;
      list.clear();
    }
    void join(const Window& other) {
      count += other.count, nans += other.nans, under += other.under;
      list.append(other.list.keys());
    }

    Key low;
    Key high;
    int64_t count;
    int64_t nans;
    int64_t under;
    KeyList<Key> list;
  };

  int batch() const {
    return static_cast<int>(clamp<int64_t>(
        max<int64_t>(stage_.room() / max<int64_t>(length_, 1), stage_.together()), 1, 256));
  }
  // Each sequence has so many windows.
  int windows() const { return is_sampled_ ? static_cast<int>(problem_.q.size()) : 1; }

  // With `threads`, each sequence is shared among those. Otherwise this is a task.
  void run_range(int64_t first, int64_t end, int threads) const {
    Quickselect<Key> select;
    KeyList<Key> sample;
    std::vector<Window> all(min<int64_t>(batch(), end - first) * windows());
    while (first < end) {
      const Tile tile{first, static_cast<int>(min<int64_t>(batch(), end - first)), 0, length_};
      const std::span<Window> used(all.data(), tile.count * windows());
      for (int i = 0; i < tile.count; ++i) open(first + i, &used[i * windows()], select, sample);
      threads > 0 ? gather_in_parts(tile, used, threads) : gather(tile, used);
      const auto finish_all = [&](int64_t /*task*/) {
        for (int i = 0; i < tile.count; ++i) finish(first + i, &used[i * windows()], select);
      };
      // Only a task rounds as it must.
      threads > 0
          ? with_allocating_tasks([](const auto& work) { parallel_for(1, work); }, finish_all)
          : finish_all(0);
      first += tile.count;
    }
  }

  void open(int64_t sequence, Window* own, Quickselect<Key>& select, KeyList<Key>& sample) const {
    for (int i = 0; i < windows(); ++i) own[i].open(0, highest<Key>());
    if (!is_sampled_) return;
    take_sample(sequence, select, sample);
    const auto size = static_cast<double>(sample.size());
    for (int i = 0; i < windows(); ++i) {
      const double q = problem_.q[i];
      const double margin = 3 * std::sqrt(size * q * (1 - q)) + 2;
      if (const double from = q * size - margin; from >= 0)
        own[i].low = select(sample.keys(), static_cast<int64_t>(from)).low;
      if (const double to = q * size + margin; to < size)
        own[i].high = select(sample.keys(), static_cast<int64_t>(to)).low;
    }
  }

  void take_sample(int64_t sequence, Quickselect<Key>& select, KeyList<Key>& sample) const {
    const Layout& layout = problem_.arrays.layout;
    const int64_t size = min<int64_t>(std::lround(std::pow(length_, 2.0 / 3)), 1 << 16);
    const int64_t step = length_ / size;
    // Neighbouring columns then sample the same lines.
    const int64_t start = problem_.lies_in_columns() ? 0 : select.draw(step);
    const auto address = [&](int operand, int64_t i) {
      const Operand& array = problem_.arrays.operands[operand];
      const int64_t position = i * step + (start + i * i) % step;
      return array.sequence(layout, sequence) +
             layout.folded.offset(position, array.folded_strides);
    };
    sample.clear();
    bool is_kept = false;
    const auto key_at = [&](int64_t i) {
      Key bits = 0;
      if (problem_.stored[0] == dtype_of<T>) {
        bits = load_element<Key>(address(0, i));
      } else {
        widen_(address(0, i), 0, reinterpret_cast<char*>(&bits), 0, 1);
      }
      is_kept = !OrderedKeys<T>::is_nan(bits) && (!problem_.has_mask() || *address(1, i) != 0);
      return OrderedKeys<T>::of(bits);
    };
    sample.append_if(size, key_at, [&](Key /*key*/) { return is_kept; });
  }

  // Each sequence has as many of the windows.
  void gather(const Tile& tile, std::span<Window> all) const {
    if (tile.length == 0) return;
    const std::size_t each = all.size() / tile.count;
    Stage::Buffer buffer;
    stage_.for_each_subtile(tile, stage_.room(), [&](const Tile& part) {
      const Lines x = stage_.read(0, part, buffer).lines;
      const Lines mask = problem_.has_mask() ? stage_.read(1, part, buffer).lines : Lines{};
      for (int i = 0; i < part.count; ++i) {
        for (int64_t done = 0; done < part.length; done += kChunk) {
          take_chunk(x.first + i * x.stride + done * sizeof(T),
                     mask.first != nullptr ? mask.first + i * mask.stride + done : nullptr,
                     static_cast<int>(min<int64_t>(part.length - done, kChunk)),
                     all.subspan((part.first - tile.first + i) * each, each));
        }
      }
    });
  }

  static void take_chunk(const char* x, const char* mask, int length, std::span<Window> own) {
    Key keys[kChunk];
    int count = length;
    int nans = 0;
    vectorized([&keys, &nans, x, length] {
      int found = 0;
      for (int i = 0; i < length; ++i) {
        const auto bits = load_element<Key>(x + i * sizeof(T));
        keys[i] = OrderedKeys<T>::of(bits);
        found += OrderedKeys<T>::is_nan(bits) ? 1 : 0;
      }
      nans = found;
    });
    if (nans > 0 || mask != nullptr) {
      count = nans = 0;
      for (int i = 0; i < length; ++i) {
        const int is_present = mask == nullptr || mask[i] != 0 ? 1 : 0;
        const int is_nan = OrderedKeys<T>::is_nan(load_element<Key>(x + i * sizeof(T))) ? 1 : 0;
        keys[count] = keys[i];
        count += is_present & ~is_nan;
        nans += is_present & is_nan;
      }
    }
    for (Window& window : own) {
      window.count += count, window.nans += nans;
      const Key low = window.low;
      const Key width = window.high - low;
      if (width == highest<Key>()) {
        window.list.append({keys, static_cast<std::size_t>(count)});
        continue;
      }
      vectorized([&keys, &window, count, low] {
        int under = 0;
        for (int i = 0; i < count; ++i) under += keys[i] < low ? 1 : 0;
        window.under += under;
      });
      window.list.append_if(
          count, [&](int64_t i) { return keys[i]; }, [=](Key key) { return key - low <= width; });
    }
  }

  void gather_in_parts(const Tile& tile, std::span<Window> all, int threads) const {
    const int64_t each = ceil_div(length_, threads);
    std::vector<Window> parts(all.size() * threads);
    for (std::size_t i = 0; i < parts.size(); ++i)
      parts[i].open(all[i % all.size()].low, all[i % all.size()].high);
    with_allocating_tasks([&](const auto& work) { parallel_for(threads, work); },
                          [&](int64_t part) {
                            const int64_t start = min(part * each, length_);
                            gather({tile.first, tile.count, start, min(each, length_ - start)},
                                   std::span(parts).subspan(part * all.size(), all.size()));
                          });
    for (std::size_t i = 0; i < parts.size(); ++i) all[i % all.size()].join(parts[i]);
  }

  void finish(int64_t sequence, Window* own, Quickselect<Key>& select) const {
    char* result =
        problem_.arrays.operands[problem_.op.inputs].sequence(problem_.arrays.layout, sequence);
    for (std::size_t i = 0; i < problem_.q.size(); ++i, result += problem_.stride) {
      Window& window = own[is_sampled_ ? i : 0];
      const QuantilePlace place = problem_.rule.place(problem_.q[i], window.count, window.nans > 0);
      Selected<Key> found{};
      if (place.rank >= 0) {
        const int64_t last = place.rank + (place.weight > 0 ? 1 : 0);
        if (place.rank < window.under || last >= window.under + window.list.size()) {
          window.open(0, highest<Key>());
          gather({sequence, 1, 0, length_}, {&window, 1});
        }
        found = select(window.list.keys(), place.rank - window.under);
      }
      problem_.rule.store(result, place, OrderedKeys<T>::element(found.low),
                          OrderedKeys<T>::element(found.high));
    }
  }

  const QuantileProblem& problem_;
  const int64_t length_ = problem_.length();
  const Stage stage_;
  const Copy widen_;
  const bool is_sampled_;
};

}  // namespace

void quantile(const QuantileProblem& problem) {
  vector_loops();  // which may throw, as nothing in a task may
  switch (const DType type = problem.stored[0]) {
    case DType::float64:
      return QuantileFinder<double>(problem).run();
    case DType::uint64:
      return QuantileFinder<uint64_t>(problem).run();
    case DType::uint32:
    case DType::int64:
      return QuantileFinder<int64_t>(problem).run();
    default:
      return is_float(type) ? QuantileFinder<float>(problem).run()
                            : QuantileFinder<int32_t>(problem).run();
  }
}

// A list of 2k candidates is cut back to the best k whenever it is full.
void select_top_k(const TopKProblem& problem) {
  const TopKeys keys = top_keys_of(problem);
  const auto at = [&](int operand, int64_t sequence) {
    const Operand& array = problem.arrays.operands[operand];
    return [first = array.sequence(problem.arrays.layout, sequence),
            stride = array.folded_strides[0]](int64_t place) { return first + place * stride; };
  };
  const auto find = [&](int64_t sequence) {
    const auto x = at(0, sequence), values = at(1, sequence), indices = at(2, sequence);
    std::vector<TopCandidate> best;
    best.reserve(min(2 * problem.k, problem.length()));
    TopCandidate last{highest<uint64_t>(), highest<int64_t>()};
    const auto cut = [&] {
      std::nth_element(best.begin(), best.begin() + problem.k - 1, best.end());
      best.resize(problem.k);
      last = best.back();
    };
    for (int64_t i = 0; i < problem.length(); ++i) {
      if (const TopCandidate own{keys.of(keys.bits_at(x(i))), i}; own < last) best.push_back(own);
      if (std::ssize(best) == 2 * problem.k) cut();
    }
    cut();
    std::sort(best.begin(), best.end());
    for (int64_t i = 0; i < problem.k; ++i) {
      keys.copy(x(best[i].position), values(i));
      problem.element_size(2) == 4
          ? store_element(indices(i), static_cast<int32_t>(best[i].position))
          : store_element(indices(i), best[i].position);
    }
  };
  with_allocating_tasks([&](const auto& work) { parallel_for(problem.sequences(), work); }, find);
}

}  // namespace monofold::detail::cpu
