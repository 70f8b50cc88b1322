// Masks any operator, with no loops of its own. Where it has a neutral element, a subtile is copied
// with that in the place of the absent ones. Otherwise the present states are joined level by
// level.
#include <monofold/core/any_type.hpp>
#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/ops/parts/masked.hpp>

#include <algorithm>
#include <cstring>
#include <vector>

#include "reduce/cpu_masked.hpp"
#include "reduce/cpu_tiles.hpp"
#include "runtime/cpu/allocating.hpp"

namespace monofold::detail::cpu {
namespace {

// Of neighbouring sequences. A state means nothing if its count is 0.
struct MaskedTotals {
  struct alignas(64) Line {
    char bytes[64];
  };

  MaskedTotals(int sequences, int state_bytes)
      : lines(ceil_div(round_up(sequences, 64) * state_bytes, 64)),
        counts(sequences),
        size(state_bytes) {}
  char* state(int i) { return reinterpret_cast<char*>(lines.data()) + int64_t{i} * size; }

  std::vector<Line> lines;
  std::vector<int64_t> counts;
  int size;
};

template <class T, Neutral Fill>
void fill_line(int input, const char* x, const char* mask, int count, char* to) {
  vectorized([=] {
    for (int i = 0; i < count; ++i) {
      store_element(to + i * sizeof(T),
                    filled(Fill, input, load_element<T>(x + i * sizeof(T)), mask[i] != 0));
    }
  });
}

// The same for any fill, which has T's size.
template <class T>
void select_line(const char* fill, const char* x, const char* mask, int count, char* to) {
  vectorized([=, absent = load_element<T>(fill)] {
    for (int i = 0; i < count; ++i) {
      const T present = load_element<T>(x + i * sizeof(T));
      store_element(to + i * sizeof(T), mask[i] != 0 ? present : absent);
    }
  });
}

void fill_line(DType type, Neutral neutral, int input, const char* x, const char* mask, int count,
               char* to) {
  for_each_index<kDTypeCount>([&]<int I>(Index<I>) {
    using T = Field<I, ElementTypes>;
    if constexpr (!kIsHalf<T>) {
      if (static_cast<int>(type) != I) return;
      if constexpr (kIsInexact<T>) {
        if (neutral == Neutral::only_nan)
          return fill_line<T, Neutral::only_nan>(input, x, mask, count, to);
      }
      const T fill = filled(neutral, input, T{}, false);
      select_line<If<sizeof(T) == 16, T, Bits<T>>>(reinterpret_cast<const char*>(&fill), x, mask,
                                                   count, to);
    }
  });
}

// Marks the elements that are not the neutral one.
void mark_others(DType type, Neutral neutral, const char* x, int count, char* marks) {
  for_each_index<kDTypeCount>([&]<int I>(Index<I>) {
    using T = Field<I, ElementTypes>;
    if constexpr (!kIsHalf<T> && !kIsComplex<T>) {
      if (static_cast<int>(type) != I) return;
      vectorized([=, fill = filled(neutral, 0, T{}, false)] {
        for (int i = 0; i < count; ++i) marks[i] = load_element<T>(x + i * sizeof(T)) != fill;
      });
    }
  });
}

class MaskedFolder {
 public:
  explicit MaskedFolder(const MaskedReduction& call)
      : call_(call),
        problem_(call.problem),
        blocks_(*call.loops),
        inputs_(problem_.op.inputs),
        in_columns_(problem_.lies_in_columns()),
        with_mask_(with_mask()),
        stage_(with_mask_, lineup()),
        unmasked_(problem_, *call.loops) {}

  void run() const {
    const int64_t sequences = problem_.sequences();
    const int64_t length = max<int64_t>(problem_.length(), 1);
    const int widest = min(unmasked_.widest(problem_.op.state_bytes), +kBlock);
    const int64_t fitting =
        in_columns_ ? widest : clamp<int64_t>(least_task_length() / length, 1, widest);
    const auto batch = static_cast<int>(min(fitting, sequences));
    const int64_t batches = ceil_div(sequences, batch);
    const int threads = threads_for(sequences * length);
    const int64_t wanted = batches >= 4 * threads || threads == 1 ? 1 : 4 * threads;
    const int64_t part = ceil_pow2(ceil_div(length, wanted));
    const int64_t parts = ceil_div(length, part);
    const auto tile_of = [&](int64_t task) {
      const int64_t first = task / parts * batch;
      const int64_t start = task % parts * part;
      return Tile{first, static_cast<int>(min<int64_t>(batch, sequences - first)), start,
                  min(part, problem_.length() - start)};
    };
    std::vector<MaskedTotals> totals(parts > 1 ? batches * parts : 0, totals_for(0));
    with_allocating_tasks([&](const auto& work) { parallel_for(batches * parts, work); },
                          [&](int64_t task) {
                            MaskedTotals own = fold(tile_of(task), call_.neutral != Neutral::none);
                            if (parts == 1) return store(tile_of(task).first, own);
                            totals[task] = std::move(own);
                          });
    if (parts == 1) return;
    parallel_for(batches, [&](int64_t which) {
      MaskedTotals* own = totals.data() + which * parts;
      for (int64_t step = 1; step < parts; step *= 2) {
        for (int64_t i = 0; i + step < parts; i += 2 * step) join(own[i], own[i + step]);
      }
      store(which * batch, *own);
    });
  }

 private:
  // It has the mask as its last input, and no outputs.
  Problem with_mask() const {
    Problem whole = problem_;
    if (call_.mask == nullptr) return whole;
    whole.arrays.operands[inputs_] = *call_.mask;
    whole.stored[inputs_] = whole.cast[inputs_] = DType::boolean;
    whole.op.inputs = inputs_ + 1;
    whole.op.outputs = 0;
    return whole;
  }

  Lineup lineup() const {
    Lineup wanted{in_columns_, 0, with_mask_.op.inputs};
    std::copy_n(call_.loops->input.types, inputs_, wanted.types);
    wanted.types[inputs_] = DType::boolean;
    // That spares the mask a copy, but would leave any other array of bytes unconverted too.
    wanted.takes_any_byte = true;
    for (int i = 0; i < inputs_; ++i) wanted.takes_any_byte &= problem_.element_size(i) > 1;
    return wanted;
  }

  MaskedTotals totals_for(int sequences) const { return {sequences, problem_.op.state_bytes}; }

  // Its copy stays in the first-level cache.
  Tile first_subtile(const Tile& tile) const {
    const int room = (1 << 15) / call_.loops->input.bytes;
    const int64_t fitting = in_columns_ ? tile.count : max<int64_t>(room / tile.length, 1);
    Tile subtile = stage_.first_subtile(tile, static_cast<int>(min<int64_t>(fitting, tile.count)));
    subtile.length = min<int64_t>(subtile.length, max(room / subtile.count, 1));
    return subtile;
  }

  MaskedTotals fold(const Tile& tile, bool fills) const {
    if (call_.mask != nullptr && tile.length > 0 &&
        tile.length > (fills ? first_subtile(tile).length : kBlock)) {
      MaskedTotals earlier = fold(tile.earlier(), fills);
      MaskedTotals later = fold(tile.later(), fills);
      join(earlier, later);
      return earlier;
    }
    MaskedTotals totals = totals_for(tile.count);
    if (tile.length == 0) return totals;
    if (call_.mask == nullptr) {
      unmasked_.fold(tile, totals.state(0));
      std::ranges::fill(totals.counts, tile.length);
    } else if (!fills) {
      for (int i = 0; i < tile.count; ++i)
        totals.counts[i] = fold_present(tile.first + i, tile, totals.state(i));
    } else {
      for (Tile rest = tile; rest.count > 0;) {
        const Tile subtile = first_subtile(rest);
        const int done = tile.count - rest.count;
        // A subtile that crosses the end of an axis may be shorter than the first.
        const bool is_short = subtile.length < tile.length;
        if (is_short || !fold_filled(subtile, totals.state(done), &totals.counts[done])) {
          MaskedTotals own = fold({rest.first, subtile.count, tile.start, tile.length}, is_short);
          std::memcpy(totals.state(done), own.state(0), int64_t{subtile.count} * own.size);
          std::ranges::copy(own.counts, &totals.counts[done]);
        }
        rest = rest.without(subtile.count);
      }
    }
    return totals;
  }

  // Gives up if an absent element could win a tie for an index.
  [[gnu::noinline]] bool fold_filled(const Tile& tile, char* states, int64_t* counts) const {
    Stage::Buffer staged;
    Stage::Buffer filled;
    const auto length = static_cast<int>(tile.length);
    const int lines = in_columns_ ? length : tile.count;
    const int width = in_columns_ ? tile.count : length;
    const Lines mask = stage_.read(inputs_, tile, staged).lines;
    Problem dense = problem_;
    dense.arrays.layout = {{tile.count, 1, {tile.count}}, {length, 1, {length}}, 0};
    dense.arrays.layout.first_index = problem_.arrays.layout.first_index + tile.start;
    char* next = filled.bytes;
    for (int input = 0; input < inputs_; ++input) {
      const DType type = dense.stored[input] = dense.cast[input] = call_.loops->input.types[input];
      const Lines x = stage_.read(input, tile, staged).lines;
      const int64_t size = size_of(type);
      const int64_t pitch = width * size;
      dense.arrays.operands[input] = {next,
                                      next,
                                      next + lines * pitch,
                                      {in_columns_ ? size : pitch},
                                      {in_columns_ ? pitch : size}};
      const bool is_one_span = x.stride == pitch && mask.stride == width;
      for (int i = 0; i < (is_one_span ? 1 : lines); ++i) {
        fill_line(type, call_.neutral, input, x.first + i * x.stride, mask.first + i * mask.stride,
                  is_one_span ? lines * width : width, next + i * pitch);
      }
      next += lines * pitch;
    }
    count_present(mask, lines, width, counts);
    if (call_.gives_index) {
      int64_t others[kBlock];
      mark_others(dense.cast[0], call_.neutral, filled.bytes, lines * width, staged.bytes);
      count_present({staged.bytes, width}, lines, width, others);
      for (int i = 0; i < tile.count; ++i) {
        if (counts[i] > 0 && others[i] == 0) return false;
      }
    }
    const TileFolder folder(dense, *call_.loops);
    const int widest = folder.widest(folder.state_bytes());
    for (int i = 0; i < tile.count; i += widest) {
      folder.fold({i, min(widest, tile.count - i), 0, length},
                  states + int64_t{i} * folder.state_bytes());
    }
    return true;
  }

  void count_present(Lines mask, int lines, int width, int64_t* counts) const {
    vectorized([=, in_columns = in_columns_] {
      int of_columns[kBlock] = {};
      for (int line = 0; line < lines; ++line) {
        const char* flags = mask.first + line * mask.stride;
        if (in_columns) {
          for (int i = 0; i < width; ++i) of_columns[i] += flags[i] != 0 ? 1 : 0;
        } else {
          int count = 0;
          for (int i = 0; i < width; ++i) count += flags[i] != 0 ? 1 : 0;
          counts[line] = count;
        }
      }
      if (in_columns) std::copy_n(of_columns, width, counts);
    });
  }

  // Of at most a block of one sequence. Gives their count.
  int fold_present(int64_t sequence, const Tile& tile, char* total) const {
    const int64_t size = problem_.op.state_bytes;
    char* states = MONOFOLD_STACK_STATES(kBlock * size);
    char* joined = MONOFOLD_STACK_STATES(kBlock * size);
    const auto length = static_cast<int>(tile.length);
    blocks_.lift(problem_, sequence, tile.start, length, nullptr, joined);
    const Layout& layout = problem_.arrays.layout;
    const char* flags = call_.mask->sequence(layout, sequence);
    int places[kBlock + 1];
    int present = 0;
    for (int i = 0; i < length; ++i) {
      places[present] = i;
      present +=
          flags[layout.folded.offset(tile.start + i, call_.mask->folded_strides)] != 0 ? 1 : 0;
    }
    for (int i = 0; i < present; ++i)
      std::memcpy(states + i * size, joined + places[i] * size, size);
    const int levels = problem_.op.any_order ? floor_log2(kBlock) : 1;
    for (int count = present; count > 1; std::swap(states, joined)) {
      int bounds[kBlock + 1];
      int nodes = 0;
      for (int i = 0, last = -1; i < count; ++i) {
        const int node = places[i] >> levels;
        bounds[nodes] = i;
        places[nodes] = node;
        nodes += node != last ? 1 : 0;
        last = node;
      }
      bounds[nodes] = count;
      blocks_.fold(problem_, states, bounds, nodes, joined);
      count = nodes;
    }
    if (present > 0) std::memcpy(total, states, size);
    return present;
  }

  void join(MaskedTotals& earlier, MaskedTotals& later) const {
    const auto count = static_cast<int>(earlier.counts.size());
    const auto has_both = [&](int i) { return earlier.counts[i] > 0 && later.counts[i] > 0; };
    for (int i = 0, end = 0; i < count; i = max(end, i + 1)) {
      for (end = i; end < count && has_both(end);) ++end;
      if (end > i) {
        unmasked_.combine(end - i, earlier.state(i), later.state(i));
      } else if (later.counts[i] > 0) {
        std::memcpy(earlier.state(i), later.state(i), later.size);
      }
    }
    for (int i = 0; i < count; ++i) earlier.counts[i] += later.counts[i];
  }

  void store(int64_t first, MaskedTotals& totals) const {
    const auto count = static_cast<int>(totals.counts.size());
    alignas(16) char start[kLargestState];
    if (call_.initial == nullptr) {
      make_identities(problem_, blocks_, 1, start);
    } else {
      Problem one = problem_;
      one.stored[0] = one.cast[0] = call_.loops->input.types[0];
      one.arrays.operands[0] = {
          const_cast<char*>(static_cast<const char*>(call_.initial)), {}, {}, {}, {}};
      blocks_.lift(one, 0, 0, 1, nullptr, start);
    }
    for (int i = 0; i < count; ++i) {
      if (totals.counts[i] == 0) {
        std::memcpy(totals.state(i), start, totals.size);
      } else if (call_.initial != nullptr) {
        blocks_.take_in(problem_, start, totals.state(i), 1);
      }
    }
    blocks_.store(Line::across(problem_, 0), first, count, totals.state(0), totals.counts.data());
  }

  const MaskedReduction& call_;
  const Problem& problem_;
  const BlockLoops& blocks_;
  int inputs_;
  bool in_columns_;
  Problem with_mask_;
  Stage stage_;
  TileFolder unmasked_;
};

}  // namespace

void reduce_masked(const MaskedReduction& reduction) { MaskedFolder(reduction).run(); }

}  // namespace monofold::detail::cpu
