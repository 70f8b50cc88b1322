// Chooses which operands of a scan's tile go through shared memory, and lays them out there.
#pragma once

#include <monofold/detail/scan/rows_plan.hpp>

#include <algorithm>

namespace monofold::detail {

struct ScanTilesPlan {
  Accesses accesses{};
  ScanScope scope = ScanScope::thread;
  int run = 0;
  int runs = 1;
  int batch = 1;   // sequences for each thread
  int staged = 0;  // a bit for each operand
  int packed = 0;  // a bit for each operand whose runs are whole vectors
  Staging staging = Staging::span;
  bool nested = false;
  ScanTilesTiling tiling{};
  Launch launch;
};

class ScanStagePlanner {
 public:
  ScanStagePlanner(const Problem& problem, const GpuFacts& gpu, ScanTilesPlan& plan)
      : problem_(problem), gpu_(gpu), plan_(plan) {}

  // What an element takes of shared memory while it waits there.
  int cell_bytes() const {
    return loaded_bytes(problem_) + problem_.output_bytes() -
           (aliased_input() >= 0 ? problem_.element_size(inputs_) : 0);
  }

  // Whether neighbouring strips would share sectors of the output, and may read the same columns.
  bool suits_overlap() const {
    const Operand& out = operand(inputs_);
    return problem_.op.outputs == 1 && !writes_among_inputs(problem_) &&
           (address_of(out) | out.folded_strides[0] | out.kept_strides[1]) % kSectorBytes != 0;
  }

  // For a plan whose tiles are chosen. True if the outputs and some input are staged.
  bool lay_out() {
    plan_.staged = 0;
    if (plan_.staging == Staging::swizzled) plan_.staging = Staging::span;
    int end = 0;
    for (int i = 0, at = 0; i < problem_.operand_count(); ++i) {
      // A thread with one run has read it before any result is written.
      if (i == inputs_ && plan_.runs == 1) at = 0;
      const int bytes = i < inputs_ && problem_.constant[i] ? 0 : stage_bytes(i);
      const int alias = i == inputs_ && plan_.runs > 1 ? aliased_input() : -1;
      if (bytes > 0 && alias >= 0 && is_staged(alias)) {
        tiling_.stages[i] = tiling_.stages[alias];
      } else if (bytes > 0 && at + bytes <= gpu_.block_shared_bytes / 2) {
        tiling_.stages[i].at = at;
        end = max(end, at += bytes);
      } else {
        continue;
      }
      plan_.staged |= 1 << i;
    }
    if (plan_.staging == Staging::span && has_conflicts()) plan_.staging = Staging::swizzled;

    tiling_.totals_at = end;
    const int siblings = tiling_.parts > 1 ? (floor_log2(tiling_.parts) + 1) * across() : 0;
    const int totals = plan_.scope > ScanScope::thread ? plan_.launch.threads : 0;
    plan_.launch.shared_bytes = kBankRowBytes + end + (totals + siblings) * problem_.op.state_bytes;
    return plan_.staged >> inputs_ == (1 << problem_.op.outputs) - 1 &&
           plan_.staged % (1 << inputs_) != 0 &&
           plan_.launch.shared_bytes + kBankRowBytes < gpu_.block_shared_bytes;
  }

  // For a plan whose stages are chosen. Lines have a row's elements apart.
  void find_packed() {
    plan_.packed = 0;
    for (int i = 0; i < problem_.operand_count(); ++i) {
      const int size = problem_.element_size(i);
      const int64_t starts = address_of(operand(i)) |
                             or_of(operand(i).kept_strides, 0, kept_.rank) |
                             problem_.length() * size | int64_t{plan_.run} * size;
      if (size < kVectorBytes && operand(i).folded_strides[0] == size &&
          common_alignment(starts) == kVectorBytes &&
          (i >= inputs_ || !(problem_.exclusive || problem_.constant[i])) &&
          (!is_staged(i) || plan_.staging != Staging::lines)) {
        plan_.packed |= 1 << i;
      }
    }
  }

 private:
  const Operand& operand(int i) const { return problem_.arrays.operands[i]; }
  bool is_staged(int i) const { return (plan_.staged >> i & 1) != 0; }
  int across() const { return tiling_.across.value(); }
  int64_t sequences() const { return min<int64_t>(across() * plan_.batch, kept_.count); }
  int64_t rows() const {
    return min<int64_t>(tiling_.down * plan_.run * plan_.runs, problem_.length());
  }

  // An input that lies in a stage just as the first output does, which may then overwrite it.
  int aliased_input() const {
    const Operand& out = operand(inputs_);
    for (int i = 0; i < inputs_; ++i) {
      // An exclusive scan reads a row too few, and a reversed span starts with that row.
      if (!problem_.constant[i] && problem_.element_size(i) == problem_.element_size(inputs_) &&
          (address_of(operand(i)) - address_of(out)) % kVectorBytes == 0 &&
          operand(i).folded_strides[0] == out.folded_strides[0] &&
          std::ranges::equal(operand(i).kept_strides, out.kept_strides) &&
          (!problem_.exclusive || out.folded_strides[0] >= 0)) {
        return i;
      }
    }
    return -1;
  }

  // 0 if the operand suits no stage.
  int stage_bytes(int i) {
    ScanStageLayout& stage = tiling_.stages[i];
    const int size = problem_.element_size(i);
    if (plan_.staging == Staging::lines) {
      const int vectors = ceil_div(across() * size + kVectorBytes - size, kVectorBytes);
      if (operand(i).kept_strides[0] != size || vectors > plan_.launch.threads) return 0;
      stage.vectors = Divisor(vectors);
      stage.pitch = vectors * kVectorBytes +
                    static_cast<int>(operand(i).folded_strides[0] & (kVectorBytes - 1));
      return round_up(static_cast<int>(rows()) * stage.pitch + kVectorBytes, kBankRowBytes);
    }
    if (!suits_span(i)) return 0;
    const int64_t distance = conflicting_distance(i);
    stage.swizzle_shift = clamp(floor_log2(distance & -distance), floor_log2(kBankRowBytes), 20);
    return round_up(static_cast<int>(span_of(i)) + kVectorBytes, kBankRowBytes);
  }

  // The bytes from a tile's lowest element to its highest, or 0 unless those are at its corners.
  int64_t span_of(int i) const {
    const Operand& array = operand(i);
    const bool has_corners =
        kept_.rank == 1 || (kept_.rank == 2 && across() % kept_.extents[0] == 0);
    if (!has_corners || array.kept_strides[0] < 0 || array.kept_strides[1] < 0) return 0;
    return kept_.offset(sequences() - 1, array.kept_strides) +
           (rows() - 1) * std::abs(array.folded_strides[0]) + problem_.element_size(i);
  }

  // An input may have gaps. An output has none, even in a tile at an edge.
  bool suits_span(int i) const {
    const Operand& array = operand(i);
    const int64_t span = span_of(i);
    const int64_t dense = sequences() * rows() * problem_.element_size(i);
    if (i < inputs_) return span > 0 && span <= 2 * dense;
    const int64_t along = std::abs(array.folded_strides[0]);
    const bool sequences_are_outer = array.kept_strides[kept_.rank - 1] > along;
    const bool all_sequences = sequences() == kept_.count;
    const bool one_slab = sequences() == kept_.extents[0] && array.kept_strides[0] < along;
    return span == dense && (tiling_.parts == 1 || one_slab) &&
           (all_sequences || sequences_are_outer || one_slab);
  }

  // The address distance between the threads of a warp that are likeliest to have a bank conflict.
  int64_t conflicting_distance(int i) const {
    const int64_t along = operand(i).folded_strides[0] * plan_.run * plan_.runs;
    const int64_t between = operand(i).kept_strides[kept_.rank - 1];
    const bool by_sequence = across() >= kWarpSize / 4 && between % kBankRowBytes == 0;
    return by_sequence || tiling_.down == 1 ? between : along;
  }

  bool has_conflicts() const {
    for (int i = 0; i < problem_.operand_count(); ++i) {
      const bool spans_runs = tiling_.down > 1 && across() < kWarpSize / 2;
      const int64_t between = operand(i).kept_strides[kept_.rank - 1];
      const bool spans_slabs = kept_.rank == 1 || across() > kept_.extents[0];
      if (is_staged(i) && (spans_runs || (spans_slabs && between % kSectorBytes == 0))) return true;
    }
    return false;
  }

  const Problem& problem_;
  const GpuFacts& gpu_;
  ScanTilesPlan& plan_;
  ScanTilesTiling& tiling_ = plan_.tiling;
  const Extents& kept_ = problem_.arrays.layout.kept;
  const int inputs_ = problem_.op.inputs;
};

}  // namespace monofold::detail
