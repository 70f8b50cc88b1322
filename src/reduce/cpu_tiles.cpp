#include "reduce/cpu_tiles.hpp"

#include <algorithm>

#include "runtime/cpu/range_flags.hpp"
#include "runtime/cpu/transfer.hpp"

namespace monofold::detail::cpu {
namespace {

using monofold_simd::kMaxLanes;

// Enough that all threads finish at about the same time.
constexpr int kTasksPerThread = 16;
// A call with fewer elements is over before the general vector path has started.
constexpr int kFewElements = 256;

// In a round, each thread does one task. Given several, the others can relieve a slow thread.
bool fills_rounds(int64_t work, int64_t round) {
  constexpr int kMinRounds = 4;
  return ceil_div(work, round) >= kMinRounds && round_up(work, round) - work <= work / 8;
}

bool keeps_places(const VectorForm& form) {
  return form.fold == VectorFold::arg_best || form.fold == VectorFold::arg_best_margin;
}

}  // namespace

void make_identities(const Problem& problem, const BlockLoops& loops, int count, char* states) {
  static constexpr int kEmpty[kBlock + 1] = {};
  for (int done = 0; done < count; done += kBlock) {
    loops.fold(problem, states, kEmpty, min(kBlock, count - done),
               states + done * problem.op.state_bytes);
  }
}

void store_totals(const Problem& problem, const BlockLoops& loops, int64_t first, int count,
                  const char* states) {
  int64_t lengths[kBlock];
  std::fill_n(lengths, clamp(count, 1, kBlock), problem.length());
  for (int done = 0; done < count; done += kBlock) {
    loops.store(Line::across(problem, 0), first + done, min(kBlock, count - done),
                states + done * problem.op.state_bytes, lengths);
  }
}

TileFolder::TileFolder(const Problem& problem, const Loops& loops, bool uses_vector_loops)
    : problem_(problem),
      loops_(loops),
      lanes_(lanes_of(loops)),
      form_(uses_vector_loops ? loops.form : VectorForm{}),
      vectors_(&vector_loops(form_)) {
  // The scalar loops start sooner than the narrow ones.
  const int least = form_.gives_elements() ? 2 * kMaxLanes : 1;
  if (problem.sequences() * problem.length() >= least) choose_method();
}

void TileFolder::choose_method() {
  // From these lengths on, a row is worth taking by itself: by vector loops that are quick to
  // finish one, and by the others.
  constexpr int kShortRow = 16;
  constexpr int kMediumRow = 48;
  // Under this length, many columns are worth their vector loops even through a buffer.
  constexpr int kShortColumn = 8;
  // From this length on, a few columns are worth taking by themselves.
  constexpr int kLongColumn = 256;
  const int64_t length = problem_.length();
  const int64_t sequences = problem_.sequences();
  const bool lies_in_columns = problem_.lies_in_columns();
  const bool is_small = sequences * length < kFewElements;
  const bool are_many = sequences >= kMaxLanes;
  const bool has_rows = vectors_->fold_rows != nullptr;
  const bool has_columns = vectors_->fold_columns != nullptr;
  const Operand& input = problem_.arrays.operands[0];
  const auto is_dense = [&](const int64_t* strides) {
    return strides[0] == size_of(form_.lanes) && Transfer(problem_, 0, form_.lanes).keeps_bits();
  };

  if (!lies_in_columns) {
    const bool is_light =
        form_.fold == VectorFold::sum || form_.fold == VectorFold::dot || problem_.op.any_order;
    const bool is_quick = form_.gives_elements() || (is_light && is_dense(input.folded_strides));
    // These are transposed in registers.
    const bool is_tiny =
        is_quick && size_of(form_.lanes) == 4 &&
        (keeps_places(form_) ? length >= 4 : length <= 4 && !problem_.op.any_order);
    if (!are_many || is_tiny || length >= (is_quick ? kShortRow : kMediumRow)) {
      if (try_narrow_rows()) return;
      if (has_rows) return use_vectors(false, form_.lanes);
    }
  } else if (problem_.arrays.layout.kept.extents[0] < kMaxLanes && length >= kLongColumn) {
    // One vector holds a line, which wastes lanes but spares the shuffles.
    const bool is_cheap = form_.fold != VectorFold::logsumexp && !form_.gives_elements();
    if (has_columns && is_cheap && is_dense(input.kept_strides))
      return use_vectors(true, form_.lanes);
    if (try_narrow_rows()) return;
    if (has_rows) return use_vectors(false, form_.lanes);
  } else if (has_columns && (is_dense(input.kept_strides) || length < kShortColumn)) {
    return use_vectors(true, form_.lanes);
  }
  // Whether the general path is slower at any length.
  const bool is_special =
      lanes_ == nullptr || (problem_.op.any_order && form_.fold != VectorFold::sum);
  if (has_columns && (is_special || is_small)) return use_vectors(true, form_.lanes);
  if (lanes_ == nullptr || is_small) return;
  const bool fills_lanes = are_many || (lies_in_columns && 2 * sequences > kMaxLanes);
  const bool in_columns =
      fills_lanes ? lies_in_columns || length < LaneFolder::kLongRow : length < kLongColumn;
  method_ = Method::lanes;
  stage_.emplace(problem_, lineup_of(loops_, problem_, in_columns, true, false));
}

void TileFolder::use_vectors(bool in_columns, DType elements) {
  VectorForm read = form_;
  read.lanes = elements;
  method_ = Method::vectors;
  vectors_ = &vector_loops(read);
  stage_.emplace(problem_, lineup_of(problem_, read, in_columns, false));
}

// Some loops on rows take 8- or 16-bit elements as they are stored.
bool TileFolder::try_narrow_rows() {
  const DType stored = problem_.stored[0];
  const bool widens = form_.lanes == (is_float(stored) ? DType::float32 : DType::int32);
  const bool has_such = is_float(stored) || form_.fold == VectorFold::arg_best;
  if (size_of(stored) > 2 || !widens || !has_such || problem_.cast[0] != stored ||
      problem_.stored[problem_.op.inputs - 1] != stored ||
      vector_loops(VectorForm{form_.fold, stored}).fold_rows == nullptr) {
    return false;
  }
  use_vectors(false, stored);
  return true;
}

int TileFolder::widest(int bytes) const {
  constexpr int kMaxTileStateBytes = 1 << 16;
  const bool takes_strips = in_columns() && bytes == state_bytes();
  int count = !takes_strips ? (stage_ && bytes == state_bytes() ? 4 * kBlock : kBlock)
              : method_ == Method::vectors ? monofold_simd::kStripBytes / size_of(form_.lanes)
                                           : 4 * lane_folder().widest();
  while (count * bytes > kMaxTileStateBytes) count /= 2;
  // Rows that share their cache lines stay in one tile.
  if (stage_ && !in_columns()) count -= count % min(stage_->together(), count);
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
  if (!stage_) return in_batches_of(problem_.lies_in_columns() ? widest : 1);
  if (!in_columns() || stage_->transposes()) return in_batches_of(min(stage_->together(), widest));

  // Long lines are read fastest, so batches are as wide as keeps all threads busy to the end.
  for (int64_t batches = ceil_div(sequences, widest);; batches += ceil_div(batches, 16)) {
    const auto width = static_cast<int>(ceil_div(sequences, batches));
    const Sharing sharing = in_batches_of(min(round_up(width, kMaxLanes), widest));
    const int64_t round = threads * int64_t{sharing.batch} * min(sharing.part_length, length);
    if (width < 2 * kBlock || fills_rounds(sequences * length, round)) return sharing;
  }
}

void TileFolder::fold(const Tile& tile, char* states) const {
  using namespace monofold_simd;
  if (tile.length == 0) return make_identities(problem_, loops_, tile.count, states);
  if (method_ == Method::blocks) return fold_down(tile, kBlock, states);
  const bool is_strip = method_ == Method::lanes && in_columns();
  const int most = is_strip ? lane_folder().widest() : highest<int>();
  for (Tile rest = tile; rest.count > 0;) {
    const Tile first = stage_->first_subtile(rest, most);
    const Tile batch = {rest.first, first.count, tile.start, tile.length};
    char* own = states + (rest.first - tile.first) * state_bytes();
    rest = rest.without(first.count);
    if (is_strip) {
      lane_folder().fold_columns(batch, own);
    } else if (method_ == Method::lanes) {
      // Its rows go through a buffer of their own.
      const int64_t longest = lane_folder().longest_row();
      const bool is_staged = first.length < tile.length && first.count > 1;
      const int step =
          is_staged ? batch.count : static_cast<int>(max<int64_t>(longest / tile.length, 1));
      for (int done = 0; done < batch.count; done += step) {
        fold_down({batch.first + done, min(step, batch.count - done), tile.start, tile.length},
                  min(first.length, longest), own + done * state_bytes());
      }
    } else {
      const bool is_wide = in_columns() && first.count * size_of(form_.lanes) > kNarrowBytes &&
                           !form_.gives_elements();
      fold_down(batch, min<int64_t>(first.length, is_wide ? kLongestColumn : kLongestRow), own);
    }
  }
}

void TileFolder::fold_down(const Tile& tile, int64_t longest, char* states) const {
  const bool is_start = form_.own_start && problem_.arrays.layout.first_index + tile.start == 0;
  const bool is_ragged = (tile.length & (tile.length - 1)) != 0;
  const bool is_scalar = method_ == Method::blocks || is_start ||
                         (method_ == Method::lanes && tile.length < LaneFolder::kShortestRow);
  // Only the scalar loops can lift the first element of an operator that starts in its own way.
  if (tile.length > (is_start ? 1 : longest) ||
      (method_ == Method::lanes && is_ragged && !is_scalar)) {
    fold_down(tile.earlier(), longest, states);
    if (are_decided(tile.count, states)) return;
    char* later = MONOFOLD_STACK_STATES(tile.count * state_bytes());
    fold_down(tile.later(), longest, later);
    combine(tile.count, states, later);
  } else if (is_scalar) {
    fold_in_blocks(tile, states);
  } else if (method_ == Method::lanes) {
    lane_folder().fold_rows(tile, states);
  } else if (loops_.widen != nullptr) {
    fold_and_widen(tile, states);
  } else {
    fold_in_vectors(tile, states);
  }
}

// These are not inlined, or each level of the recursion would have their buffers.

[[gnu::noinline]] void TileFolder::fold_in_blocks(const Tile& tile, char* states) const {
  if (tile.length > kBlock) {
    char* later = MONOFOLD_STACK_STATES(tile.count * state_bytes());
    fold_in_blocks(tile.earlier(), states);
    fold_in_blocks(tile.later(), later);
    return combine(tile.count, states, later);
  }
  const auto length = static_cast<int>(tile.length);
  const bool in_runs = loops_.runs != nullptr && length > 1;
  const int bounds[] = {0, in_runs ? ceil_div(length, RunLoops::kRun) : length};
  char* block = MONOFOLD_STACK_STATES(length * state_bytes());
  for (int i = 0; i < tile.count; ++i) {
    in_runs ? loops_.runs->fold(problem_, tile.first + i, tile.start, length, block)
            : loops_.lift(problem_, tile.first + i, tile.start, length, nullptr, block);
    loops_.fold(problem_, block, bounds, 1, states + i * state_bytes());
  }
}

[[gnu::noinline]] void TileFolder::fold_in_vectors(const Tile& subtile, char* totals) const {
  Stage::Buffer buffer;
  (in_columns() ? vectors_->fold_columns : vectors_->fold_rows)(
      read_panel(problem_, form_, *stage_, subtile, buffer), totals);
}

[[gnu::noinline]] void TileFolder::fold_and_widen(const Tile& subtile, char* states) const {
  const int bytes = total_bytes();
  char* totals = MONOFOLD_STACK_STATES(subtile.count * bytes);
  const auto fold_plain = [&] { fold_in_vectors(subtile, totals); };
  const bool is_exact = problem_.op.any_order ? (fold_plain(), false) : stays_in_range(fold_plain);
  if (loops_.widen(totals, subtile.count, states) || is_exact) return;
  // The general path takes the doubtful sequences again, with their neighbours if that fills lanes.
  const TileFolder general(problem_, loops_, false);
  const int step = general.in_columns() ? 4 * kMaxLanes : 1;
  for (int first = 0; first < subtile.count; first += step) {
    const int count = min(step, subtile.count - first);
    char* own = states + first * state_bytes();
    if (loops_.widen(totals + first * bytes, count, own)) continue;
    general.fold({subtile.first + first, count, subtile.start, subtile.length}, own);
  }
}

// Of what the vector loops give for a sequence, if that is not yet a state.
int TileFolder::total_bytes() const {
  return form_.gives_elements() ? size_of(form_.lanes) : problem_.op.plain_state_bytes();
}

bool TileFolder::are_decided(int count, const char* states) const {
  // A state of any or all is not 0 once the sought element is found.
  const auto* found = reinterpret_cast<const uint32_t*>(states);
  return may_decide_early() && std::find(found, found + count, 0U) == found + count;
}

void TileFolder::combine(int count, char* earlier, const char* later) const {
  const int done =
      vectors_->combine == nullptr || loops_.widen != nullptr ? 0 : count - count % kMaxLanes;
  if (done > 0) vectors_->combine(earlier, later, done, form_.smallest);
  const int bytes = done * state_bytes();
  loops_.combine(problem_, count - done, earlier + bytes, later + bytes);
}

void TileFolder::store(int64_t first, int count, const char* states) const {
  const bool are_results = (form_.fold == VectorFold::sum || problem_.op.any_order) &&
                           form_.fold != VectorFold::none && !form_.own_finish &&
                           !keeps_places(form_) && !form_.gives_elements();
  if (are_results)
    return write_records(Line::across(problem_, 0), first, count, loops_.output, states);
  if (vectors_->finish == nullptr || form_.own_finish) {
    return store_totals(problem_, loops_, first, count, states);
  }
  for (int done = 0; done < count; done += kBlock, states += kBlock * state_bytes()) {
    const int block = min(kBlock, count - done);
    double results[kBlock];
    vectors_->finish(states, block, results);
    write_records(Line::across(problem_, 0), first + done, block, loops_.output, results);
  }
}

// Where sequences are short, finishing them is much of the work, and so stays in vectors.
void TileFolder::reduce(const Tile& tile, char* states) const {
  constexpr int kShortSequence = 256;
  const bool in_lanes = method_ == Method::lanes && in_columns();
  const bool has_totals =
      method_ == Method::vectors && tile.count >= 4 * kMaxLanes && tile.length <= kShortSequence &&
      (form_.gives_elements() || (lanes_ != nullptr && lanes_->widen != nullptr));
  const auto reduce_by_states = [&](const Tile& some) {
    fold(some, states);
    store(some.first, some.count, states);
  };
  if (!in_lanes && !has_totals) return reduce_by_states(tile);
  const Stage results(problem_, lineup_of(loops_, problem_, true, false, true));
  for (Tile rest = tile; rest.count > 0;) {
    Tile batch = rest;
    if (in_lanes) {
      batch.count = stage_->first_subtile(rest, min(lane_folder().widest(), results.room())).count;
      lane_folder().reduce_columns(batch, results);
    } else {
      const int most = form_.gives_elements() ? results.room() : min(results.room(), 4 * kBlock);
      if (rest.count > most) batch.count = rest.count >= 2 * most ? most : rest.count / 2;
      if (!try_finish_totals(batch, results)) reduce_by_states(batch);
    }
    rest = rest.without(batch.count);
  }
}

[[gnu::noinline]] bool TileFolder::try_finish_totals(const Tile& tile, const Stage& results) const {
  Stage::Buffer buffer;
  const int output = problem_.op.inputs;
  const Tile line = {tile.first, tile.count, 0, 1};
  const int bytes = total_bytes();
  char* totals = form_.gives_elements() ? results.place_for(output, line, buffer).lines.first
                                        : MONOFOLD_STACK_STATES(tile.count * bytes);
  bool are_whole = true;
  const bool stayed_in_range = stays_in_range([&] {
    for (Tile rest = tile; are_whole && rest.count > 0;) {
      Tile subtile = stage_->first_subtile(rest);
      if (subtile.length < tile.length) {
        subtile =
            stage_->first_subtile(rest, max(stage_->room() / static_cast<int>(tile.length), 1));
      }
      are_whole = subtile.length == tile.length;
      if (are_whole) fold_in_vectors(subtile, totals + (rest.first - tile.first) * bytes);
      rest = rest.without(subtile.count);
    }
  });
  if (!are_whole) return false;
  if (!form_.gives_elements()) {
    const int packs = packs_for(tile.count);
    char* plain = MONOFOLD_STACK_STATES(packs * kPackLanes * bytes);
    char* states = MONOFOLD_STACK_STATES(packs * kPackLanes * state_bytes());
    pack_states(lanes_->plain.fields, totals, bytes, tile.count, plain);
    if (!lanes_->widen(plain, packs, states) && !stayed_in_range) return false;
    LaneLines lines = place_lanes(problem_, results, line, buffer);
    lines.number = problem_.length();
    lanes_->own.finish(problem_.arrays.parameters, states, lines);
  }
  for (int i = 0; i < problem_.op.outputs; ++i) results.write(output + i, line, buffer);
  return true;
}

}  // namespace monofold::detail::cpu
