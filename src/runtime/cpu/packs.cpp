#include "runtime/cpu/packs.hpp"

#include <algorithm>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {
namespace {

void copy_plane(int size, const monofold_simd::Plane& plane) {
  moves().copy[__builtin_ctz(static_cast<unsigned>(size))](plane);
}

// Calls visit(pack, first state, packs) for the whole packs, and for one that overlaps them.
template <class Visit>
void for_each_span(int count, const Visit& visit) {
  const int whole = max(count / kPackLanes, 1);
  visit(0, 0, whole);
  if (count > whole * kPackLanes) visit(whole, count - kPackLanes, 1);
}

}  // namespace

void pack_states(const Fields& fields, const char* states, int64_t stride, int count, char* line) {
  if (count < kPackLanes && stride != 0) pack_states(fields, states, 0, kPackLanes, line);
  const int pack_bytes = kPackLanes * fields.state_bytes();
  const int lanes = stride == 0 ? kPackLanes : min(count, kPackLanes);
  for_each_span(count, [&](int pack, int first, int packs) {
    for (int i = 0; i < fields.count; ++i) {
      copy_plane(fields.size(i), {states + first * stride + fields.offsets[i],
                                  line + pack * pack_bytes + kPackLanes * fields.offsets[i],
                                  {lanes, stride, fields.size(i)},
                                  {packs, kPackLanes * stride, pack_bytes}});
    }
  });
}

void unpack_states(const Fields& fields, const char* line, int count, char* states) {
  const int bytes = fields.state_bytes();
  const int pack_bytes = kPackLanes * bytes;
  for_each_span(count, [&](int pack, int first, int packs) {
    for (int i = 0; i < fields.count; ++i) {
      copy_plane(fields.size(i), {line + pack * pack_bytes + kPackLanes * fields.offsets[i],
                                  states + first * bytes + fields.offsets[i],
                                  {min(count, kPackLanes), fields.size(i), bytes},
                                  {packs, pack_bytes, pack_bytes},
                                  true});
    }
  });
}

Lineup lineup_of(const Loops& loops, const Problem& problem, bool in_columns, bool reads,
                 bool writes) {
  const int inputs = problem.op.inputs;
  Lineup lineup = {in_columns, reads ? 0 : inputs, writes ? problem.operand_count() : inputs};
  std::copy_n(loops.input.types, inputs, lineup.types);
  std::copy_n(loops.output.types, problem.op.outputs, lineup.types + inputs);
  lineup.least_lines = reads && writes ? 32 : 8;
  lineup.least_lanes = in_columns ? kPackLanes : 1;
  lineup.prefetches = !writes;
  return lineup;
}

LaneLines read_lanes(const Problem& problem, const Stage& stage, const Tile& subtile,
                     Stage::Buffer& buffer) {
  LaneLines lines = {max(subtile.count, kPackLanes),
                     static_cast<int>(subtile.length) - stage.unread(subtile),
                     {},
                     problem.arrays.layout.first_index + subtile.start,
                     0,
                     1};
  for (int i = 0; i < problem.op.inputs; ++i) {
    const Stage::Staged staged = stage.read(i, subtile, buffer);
    lines.arrays[i] = {staged.lines.first, staged.lines.stride, staged.ahead};
  }
  return lines;
}

LaneLines place_lanes(const Problem& problem, const Stage& stage, const Tile& subtile,
                      Stage::Buffer& buffer) {
  LaneLines lines = {max(subtile.count, kPackLanes), static_cast<int>(subtile.length), {}, 0, 0, 1};
  for (int i = 0; i < problem.op.outputs; ++i) {
    const Stage::Staged staged = stage.place_for(problem.op.inputs + i, subtile, buffer);
    lines.arrays[i] = {staged.lines.first, staged.lines.stride, staged.ahead};
  }
  return lines;
}

void spread_over_lanes(const char* row, int size, int length, char* lines) {
  copy_plane(size,
             {row, lines, {kPackLanes, length * size, size}, {length, size, kPackLanes * size}});
}

void collect_from_lanes(const char* lines, int size, int length, char* row) {
  copy_plane(
      size,
      {lines, row, {length, kPackLanes * size, size}, {kPackLanes, size, length * size}, true});
}

}  // namespace monofold::detail::cpu
