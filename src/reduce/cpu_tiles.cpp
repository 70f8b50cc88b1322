#include "reduce/cpu_tiles.hpp"

#include <monofold/ops/parts/moments.hpp>

#include "runtime/cpu/range_flags.hpp"

namespace monofold::detail::cpu {
namespace {

// An operator's own loops take shorter lines than this faster the other way.
constexpr int kFewInLine = 16;
// Enough that all threads finish at about the same time.
constexpr int kTasksPerThread = 16;

// In a round, each thread does one task. Given several, the others can relieve a slow thread.
bool fills_rounds(int64_t work, int64_t round) {
  constexpr int kMinRounds = 4;
  return ceil_div(work, round) >= kMinRounds && round_up(work, round) - work <= work / 8;
}

// In place, and so from the end.
template <class T>
void join_sums(char* states, const char* sums, int count) {
  for (int64_t i = count - 1; i >= 0; --i) {
    typename MomentsAndSum<T>::State total;
    std::memcpy(&total.moments, states + i * sizeof(total.moments), sizeof(total.moments));
    std::memcpy(&total.sum, sums + i * sizeof(T), sizeof(T));
    std::memcpy(states + i * sizeof(total), &total, sizeof(total));
  }
}

}  // namespace

TileFolder::TileFolder(const Problem& problem, const ReduceLoops& loops)
    : problem_(problem),
      loops_(loops),
      vectors_(vector_loops(loops.form)),
      in_columns_(problem.lies_in_columns()) {
  const int64_t line = in_columns_ ? problem.sequences() : problem.length();
  if (problem.length() == 0) {
    in_columns_ = false;
  } else if (vectors_.fold_rows != nullptr && (!loops.form.own_lift || line >= kFewInLine)) {
    stage_.emplace(problem, loops.form, false, loops.form.own_lift ? loops.lift : nullptr);
  } else if (line < kFewInLine) {
    in_columns_ = problem.sequences() > problem.length();
  }
}

int TileFolder::widest(int bytes) const {
  constexpr int kMaxTileStateBytes = 1 << 16;
  const bool takes_strips = stage_ && in_columns_ && bytes == state_bytes();
  int count = takes_strips ? monofold_simd::kStripBytes / size_of(loops_.form.lanes) : kBlock;
  while (count * bytes > kMaxTileStateBytes) count /= 2;
  return static_cast<int>(min<int64_t>(count, problem_.sequences()));
}

Sharing TileFolder::share(int widest, int bytes) const {
  // The parts' totals must stay under 2% of the input, and joining them should take little time.
  constexpr int kInputPerTotal = 128;
  const int64_t sequences = problem_.sequences();
  const int64_t length = max<int64_t>(problem_.length(), 1);
  const int threads = threads_for(sequences * length);
  if (threads == 1) return {1, widest, length};

  const int shortest = ceil_div(kInputPerTotal * bytes, problem_.input_bytes());
  const auto in_batches_of = [&](int batch) {
    const int64_t parts = ceil_div<int64_t>(kTasksPerThread * threads, ceil_div(sequences, batch));
    const int64_t min_length = max<int64_t>(least_task_length() / batch, shortest);
    return Sharing{threads, batch, ceil_pow2(max(min_length, ceil_div(length, parts)))};
  };
  if (!in_columns_) return in_batches_of(1);

  // Long lines are read fastest, so batches are as wide as keeps all threads busy to the end.
  for (int64_t batches = ceil_div(sequences, widest);; ++batches) {
    const auto width = static_cast<int>(ceil_div(sequences, batches));
    const Sharing sharing = in_batches_of(min(round_up(width, monofold_simd::kMaxLanes), widest));
    const int64_t round = threads * int64_t{sharing.batch} * min(sharing.part_length, length);
    if (width < 2 * kBlock || fills_rounds(sequences * length, round)) return sharing;
  }
}

void TileFolder::fold(const Tile& tile, char* states) const {
  const std::optional<Halves> halves = split(tile);
  if (!halves) return fold_subtile(tile, states);
  fold(halves->earlier, states);
  if (halves->share_sequences()) {
    char* later = MONOFOLD_STACK_STATES(tile.count * state_bytes());
    fold(halves->later, later);
    combine(tile.count, states, later);
  } else {
    fold(halves->later, states + halves->earlier.count * state_bytes());
  }
}

std::optional<Halves> TileFolder::split(const Tile& tile) const {
  if (stage_ && !needs_own_start(tile)) return stage_->split(tile);
  if (stage_ && tile.length > 1) return Halves::of_elements(tile);
  if (tile.count > kBlock) return Halves::of_sequences(tile, kBlock);
  if (in_columns_ && tile.length != 1 && tile.length != kColumnRun) {
    return Halves::of_elements(tile);
  }
  return {};
}

bool TileFolder::needs_own_start(const Tile& tile) const {
  return loops_.form.own_start && problem_.arrays.layout.first_index + tile.start == 0;
}

// Not inlined, or each level of the recursion would have a buffer.
[[gnu::noinline]] void TileFolder::fold_subtile(const Tile& tile, char* states) const {
  if (!stage_ || needs_own_start(tile))
    return (in_columns_ ? loops_.fold_columns : loops_.fold_rows)(problem_, tile, states);
  Stage::Buffer buffer;
  const auto fold_in_vectors = [&] {
    const Panel panel = stage_->read(tile, buffer);
    (in_columns_ ? vectors_.fold_columns : vectors_.fold_rows)(panel, states);
    if (loops_.form.appends_sum) append_sums(panel, states);
  };
  if (loops_.rescue == nullptr) return fold_in_vectors();
  loops_.rescue(problem_, tile, stays_in_range(fold_in_vectors), states);
}

// The panel is still in the cache.
[[gnu::noinline]] void TileFolder::append_sums(const Panel& panel, char* states) const {
  const DType lanes = loops_.form.lanes;
  const monofold_simd::OperatorLoops& adding = vector_loops(VectorForm{VectorFold::sum, lanes});
  char* sums = MONOFOLD_STACK_STATES(panel.count * size_of(lanes));
  (in_columns_ ? adding.fold_columns : adding.fold_rows)(panel, sums);
  (lanes == DType::float32 ? join_sums<float> : join_sums<double>)(states, sums, panel.count);
}

void TileFolder::combine(int count, char* earlier, const char* later) const {
  const int done = vectors_.combine == nullptr ? 0 : count - count % monofold_simd::kMaxLanes;
  if (done > 0) vectors_.combine(earlier, later, done, loops_.form.smallest);
  const int bytes = done * state_bytes();
  loops_.combine(problem_, count - done, earlier + bytes, later + bytes);
}

void TileFolder::store(int64_t first, int count, const char* states) const {
  for (int done = 0; done < count; done += kBlock, states += kBlock * state_bytes()) {
    const int block = min(kBlock, count - done);
    if (vectors_.finish == nullptr || loops_.form.own_finish) {
      loops_.store(problem_, first + done, block, states);
      continue;
    }
    double results[kBlock];
    vectors_.finish(states, block, results);
    const DType type = loops_.form.lanes;
    write_records(Line::across(problem_, 0), first + done, block, {size_of(type), {type}, {}},
                  results);
  }
}

}  // namespace monofold::detail::cpu
