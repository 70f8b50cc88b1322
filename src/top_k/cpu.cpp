// Sequences are staged as dense rows. A whole row with a small k goes first to simd/top_k.hpp,
// which is quicker but may give up. Any other goes through a Selection.
#include <monofold/core/convert.hpp>

#include <cstring>
#include <memory>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/ranges.hpp"
#include "runtime/cpu/stage.hpp"
#include "top_k/cpu_selection.hpp"
#include "top_k/problem.hpp"

namespace monofold::detail::cpu {
namespace {

// A place in a Selection has 32 bits, and the vector loops count in an int.
constexpr int64_t kLongestPart = 1 << 30;

// Copies the elements at these positions as results.
template <class T>
void copy_values(const char* from, int64_t stride, const int64_t* positions, int count, char* to,
                 int64_t spacing) {
  for (int i = 0; i < count; ++i) {
    Bits<T> bits;
    std::memcpy(&bits, from + positions[i] * stride, sizeof(bits));
    T value = from_bits<T>(bits);
    if constexpr (kIsFloat<T>) {
      constexpr Bits<T> kMagnitude = highest<Bits<T>>() >> 1;
      if ((bits & kMagnitude) > bit_cast<Bits<T>>(convert<T>(highest<float>())))
        value = quiet_nan<T>();
    }
    std::memcpy(to + i * spacing, &value, sizeof(value));
  }
}

// What differs between the types.
struct Coding {
  template <class T>
  static Coding of(TopKMode mode) {
    using Staged = If<!kIsFloat<T> && sizeof(T) < 4, int32_t, T>;
    using Signed = std::make_signed_t<Bits<Staged>>;
    monofold_simd::KeyCode code;
    code.flips =
        (kIsUnsigned<Staged> ? lowest<Signed>() : 0) ^ (mode == TopKMode::largest ? 0 : -1);
    if constexpr (kIsFloat<T>) code.largest = bit_cast<Signed>(convert<T>(highest<float>()));
    return {dtype_of<Staged>, code, &copy_values<T>};
  }

  static Coding of(DType dtype, TopKMode mode) {
    Coding coding = {};
    for_each_index<kTypeNumber<double> + 1>([&]<int I>(Index<I>) {
      if (static_cast<int>(dtype) == I) coding = of<Field<I, ElementTypes>>(mode);
    });
    return coding;
  }

  DType staged;
  monofold_simd::KeyCode code;
  decltype(&copy_values<bool>) copy;
};

// Finds the positions of the k best in tiles of a problem's first operand.
template <class Key>
class TopKFinder {
  using Candidate = typename Selection<Key>::Candidate;

 public:
  TopKFinder(const Problem& problem, const Coding& coding, int k)
      : coding_(coding),
        loops_(vector_loops(coding.staged)),
        stage_(problem, {false, 0, 1, {coding.staged}}),
        k_(k),
        room_(Selection<Key>::room_for(k)),
        together_(min<int>(stage_.together(), kListsBytes / (room_ * sizeof(Candidate)))) {}

  int together() const { return together_; }

  // Calls deliver(sequence, positions), the best first.
  template <class Deliver>
  void find(Tile tile, const Deliver& deliver) const {
    Stage::Buffer buffer;
    auto* positions = reinterpret_cast<int64_t*>(MONOFOLD_STACK_STATES(k_ * sizeof(int64_t)));
    auto* spare = reinterpret_cast<Candidate*>(
        MONOFOLD_STACK_STATES((together_ + 1) * room_ * sizeof(Candidate)));
    const auto finish = [&](Selection<Key>& selection) {
      const Candidate* best = selection.finish(spare);
      for (int i = 0; i < k_; ++i) positions[i] = tile.start + best[i].place;
    };
    const int size = size_of(coding_.staged);
    while (tile.count > 0) {
      // Rows that fit whole are worth reading fewer of at once.
      const auto fitting = static_cast<int>(stage_.room() / tile.length);
      Tile subtile = stage_.first_subtile(
          tile, fitting >= kFewRows && !stage_.is_dense() ? fitting : tile.count);
      if (subtile.length == tile.length) {
        const Lines rows = stage_.read(0, subtile, buffer).lines;
        for (int row = 0; row < subtile.count; ++row) {
          const char* elements = rows.first + row * rows.stride;
          if (!try_select(elements, subtile, positions)) {
            Selection<Key> selection(spare + room_, k_);
            selection.offer(loops_.filter, coding_.code, elements, size,
                            static_cast<int>(tile.length), 0);
            finish(selection);
          }
          deliver(tile.first + row, positions);
        }
      } else {
        subtile.count = min(subtile.count, together_);
        Selection<Key> selections[kMostTogether];
        for (int row = 0; row < subtile.count; ++row)
          selections[row] = {spare + (row + 1) * room_, k_};
        for (int64_t done = 0; done < tile.length; done += subtile.length) {
          const auto length = static_cast<int>(min(subtile.length, tile.length - done));
          const Lines rows =
              stage_.read(0, {tile.first, subtile.count, tile.start + done, length}, buffer).lines;
          for (int row = 0; row < subtile.count; ++row) {
            selections[row].offer(loops_.filter, coding_.code, rows.first + row * rows.stride, size,
                                  length, static_cast<uint32_t>(done));
          }
        }
        for (int row = 0; row < subtile.count; ++row) {
          finish(selections[row]);
          deliver(tile.first + row, positions);
        }
      }
      tile = tile.without(subtile.count);
    }
  }

 private:
  static constexpr int kFewRows = 4;
  static constexpr int kListsBytes = 768 << 10;

  // It ranks by counting, which takes k^2 steps.
  bool try_select(const char* elements, const Tile& tile, int64_t* positions) const {
    using monofold_simd::kMaxSelected;
    constexpr int kFewSelected = 48;
    int places[kMaxSelected + 1];
    const bool suits = k_ <= kFewSelected || (k_ <= kMaxSelected && tile.length >= 16 * k_);
    if (!suits || tile.length < monofold_simd::kMaxLanes ||
        !loops_.select(elements, static_cast<int>(tile.length), k_, coding_.code, places)) {
      return false;
    }
    for (int i = 0; i < k_; ++i) positions[i] = tile.start + places[i];
    return true;
  }

  const Coding& coding_;
  const monofold_simd::TypeLoops& loops_;
  Stage stage_;
  int k_;
  int room_;
  int together_;
};

template <class Key>
class TopK {
 public:
  TopK(const TopKProblem& problem, const Coding& coding)
      : problem_(problem), coding_(coding), finder_(problem, coding, problem.k), k_(problem.k) {}

  void run() const {
    // Keeps the parts' lists small beside the input.
    constexpr int kMinPartPerResult = 1024;
    constexpr int kTasksPerThread = 2;
    constexpr int kMostInTile = 1 << 20;
    const int64_t length = problem_.length();
    const int batch = finder_.together();
    const int64_t batches = ceil_div(problem_.sequences(), batch);
    const int threads = threads_for(problem_.sequences() * length);
    const int64_t wanted = threads == 1 ? 1 : ceil_div<int64_t>(kTasksPerThread * threads, batches);
    const int64_t parts = max(min(wanted, length / (int64_t{kMinPartPerResult} * k_)),
                              ceil_div(length, kLongestPart));
    if (parts > 1) return run_in_parts(parts);

    // Few sequences are shared out even if that splits their cache lines.
    const int64_t unit = min<int64_t>(batch, ceil_div(problem_.sequences(), threads));
    const int64_t each = round_up(ceil_div(least_task_length(), length), unit);
    parallel_ranges(problem_.sequences(), each, [&](int64_t first, int64_t end) {
      for (; first < end; first += kMostInTile) {
        finder_.find(
            {first, static_cast<int>(min<int64_t>(kMostInTile, end - first)), 0, length},
            [&](int64_t sequence, const int64_t* positions) { write(sequence, positions); });
      }
    });
  }

 private:
  // The best of each sequence's parts make a shorter sequence, with its ties in order.
  void run_in_parts(int64_t parts) const {
    const int size = problem_.element_size(0);
    const int64_t sequences = problem_.sequences();
    const int64_t listed = parts * k_;
    const auto count = static_cast<std::size_t>(sequences * listed);
    const auto origins = std::make_unique_for_overwrite<int64_t[]>(count);
    const auto values = std::make_unique_for_overwrite<char[]>(count * size);
    const int batch = finder_.together();
    parallel_for(ceil_div(sequences, batch) * parts, [&](int64_t task) {
      const int64_t part = task % parts;
      const int64_t first = task / parts * batch;
      const int64_t length = problem_.length() / parts;
      finder_.find({first, static_cast<int>(min<int64_t>(batch, sequences - first)), part * length,
                    part + 1 < parts ? length : problem_.length() - part * length},
                   [&](int64_t sequence, const int64_t* positions) {
                     const int64_t place = sequence * listed + part * k_;
                     std::copy_n(positions, k_, origins.get() + place);
                     copy_values(sequence, positions, values.get() + place * size, size);
                   });
    });

    Problem lists = problem_;
    lists.arrays.layout = {{sequences, 1, {sequences}}, {listed, 1, {listed}}, 0};
    lists.arrays.operands[0] = {
        values.get(), values.get(), values.get() + count * size, {listed * size}, {size}};
    const TopKFinder<Key> finder(lists, coding_, k_);
    parallel_ranges(sequences, ceil_div(least_task_length(), listed),
                    [&](int64_t first, int64_t end) {
                      finder.find({first, static_cast<int>(end - first), 0, listed},
                                  [&](int64_t sequence, int64_t* positions) {
                                    for (int i = 0; i < k_; ++i)
                                      positions[i] = origins[sequence * listed + positions[i]];
                                    write(sequence, positions);
                                  });
                    });
  }

  void copy_values(int64_t sequence, const int64_t* positions, char* to, int64_t spacing) const {
    const Operand& x = problem_.arrays.operands[0];
    coding_.copy(x.sequence(problem_.arrays.layout, sequence), x.folded_strides[0], positions, k_,
                 to, spacing);
  }

  void write(int64_t sequence, const int64_t* positions) const {
    const Operand& values = problem_.arrays.operands[1];
    const Operand& indices = problem_.arrays.operands[2];
    copy_values(sequence, positions, values.sequence(problem_.arrays.layout, sequence),
                values.folded_strides[0]);
    find_copy(DType::int64, problem_.stored[2])(
        reinterpret_cast<const char*>(positions), sizeof(int64_t),
        indices.sequence(problem_.arrays.layout, sequence), indices.folded_strides[0], k_);
  }

  const TopKProblem& problem_;
  const Coding& coding_;
  TopKFinder<Key> finder_;
  int k_;
};

}  // namespace

void top_k(const TopKProblem& problem) {
  const Coding coding = Coding::of(problem.stored[0], problem.mode);
  size_of(coding.staged) == 8 ? TopK<int64_t>(problem, coding).run()
                              : TopK<int32_t>(problem, coding).run();
}

}  // namespace monofold::detail::cpu
