// The general vector path. Each lane holds a state of another sequence or subtree, so an operator's
// loops need no shuffles, and the compiler can vectorise them whatever the operator is.
//
// A *pack* is kPackLanes states, kept as one array for each of their fields. A line of states is so
// many packs in a row as its lanes need. Where those are no multiple of kPackLanes, the last pack
// has the last kPackLanes lanes, and so repeats some of the pack before. No lane then ever holds
// padding, which an operator might not accept.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/core/numbers.hpp>
#include <monofold/core/parameters.hpp>

#include <cstring>

namespace monofold::detail::cpu {

inline constexpr int kPackLanes = 16;

// Field i is bytes offsets[i] to offsets[i + 1] of a state. The fields cover all its bytes.
struct Fields {
  static constexpr int kMost = 16;

  int count = 0;
  uint8_t offsets[kMost + 1] = {};

  constexpr int state_bytes() const { return offsets[count]; }
  constexpr int size(int field) const { return offsets[field + 1] - offsets[field]; }
};

// Dense lines of elements or of results, with at least kPackLanes lanes. Nothing need be aligned.
struct LaneLines {
  int lanes;
  int lines;
  struct {
    char* first;
    int64_t stride;
    int64_t ahead;  // the distance to what is worth prefetching
  } arrays[kMaxOutputs];
  // For an element, its index; for a result, how many elements it stands for. That is
  // number + lane % kPackLanes * lane_step + line * line_step.
  int64_t number;
  int lane_step;
  int line_step;
};

// Each line of a group takes in the group's line of siblings, from the left.
struct TakeIn {
  const char* siblings;
  char* states;
  int packs;  // in a line
  int lines = 1;
  int groups = 1;
  int64_t group_bytes = 0;  // from one group to the next, for both
  int lane_bit = 0;         // unless it is 0, the lanes whose number lacks it stay as they are
};

// `op` is the operator's bytes.
struct LaneLoops {
  Fields fields;
  int run;  // fold leaves one line of states for so many lines of elements, and takes no others
  void (*lift)(const Parameters& op, const LaneLines& elements, char* states);
  void (*fold)(const Parameters& op, const LaneLines& elements, char* states);
  void (*take_in)(const Parameters& op, const TakeIn& work);
  void (*finish)(const Parameters& op, const char* states, const LaneLines& results);
};

// For scans of products. The lanes' exponents wait apart while the fractions are multiplied.
struct ScalingLoops {
  static constexpr int kFactors = 3;

  // Gives the plain fractions of a line of states, and adds up the exponents as take_in would.
  void (*split)(const char* states, int packs, int lane_bit, char* fractions, int64_t* exponents);
  // Finishes plain states whose lanes have these exponents. `room` is for kFactors doubles a lane.
  void (*finish)(const char* states, const int64_t* exponents, double* room,
                 const LaneLines& results);
};

// An operator's loops for one instruction set.
struct Lanes {
  LaneLoops own;
  // The rest are there if it has a plain form (see plain_form.hpp).
  LaneLoops plain;
  int plain_height;  // of the largest subtrees that are worth trying in it
  // Makes the operator's own states of plain ones. Returns whether all are surely in range.
  bool (*widen)(const char* totals, int packs, char* states);
  ScalingLoops scaling;
};

// Converts only to a number, so that in an initialiser it stands for one however deep that lies.
template <int Bytes = 0>
struct AnyNumber {
  template <class T>
    requires((Bytes == 0 || sizeof(T) == Bytes) &&
             requires(T x) { x * x, static_cast<double>(x); } && !__is_class(T))
  operator T() const;
};

// Lists a field of the given size, after one for any padding before it.
constexpr Fields with_field(Fields fields, int size) {
  for (int end = fields.state_bytes(); fields.count < Fields::kMost;) {
    const bool is_aligned = end % size == 0;
    end += is_aligned ? size : end & -end;
    fields.offsets[++fields.count] = static_cast<uint8_t>(end);
    if (is_aligned) break;
  }
  return fields;
}

// Vectorising needs the fields to be the state's members. They are a guess from the members' sizes,
// and a wrong one costs only speed. There are none if they would be too many.
template <class State, class... Before>
constexpr Fields guess_fields(Fields known = {}) {
  constexpr int kSize = sizeof(State);
  constexpr int kNext = sizeof...(Before) >= Fields::kMost                 ? 0
                        : requires { State{Before{}..., AnyNumber<8>{}}; } ? 8
                        : requires { State{Before{}..., AnyNumber<4>{}}; } ? 4
                        : requires { State{Before{}..., AnyNumber<2>{}}; } ? 2
                        : requires { State{Before{}..., AnyNumber<1>{}}; } ? 1
                                                                           : 0;
  if constexpr (kNext != 0) {
    const Fields more = with_field(known, kNext);
    if (more.state_bytes() <= kSize) return guess_fields<State, Before..., AnyNumber<>>(more);
  }
  while (known.state_bytes() < kSize && known.count < Fields::kMost) {
    const int bits = known.state_bytes() | alignof(State) | 8;
    known = with_field(known, bits & -bits);
  }
  return known.state_bytes() == kSize ? known : Fields{};
}

template <class State>
inline constexpr Fields kFieldsOf = guess_fields<State>();

// Calls copy(offset in a state, offset in a pack, size) for each field of a lane.
template <class State, class Copy>
inline void for_each_field(int lane, const Copy& copy) {
  for_each_index<kFieldsOf<State>.count>([&]<int I>(Index<I>) {
    constexpr int kOffset = kFieldsOf<State>.offsets[I];
    constexpr int kSize = kFieldsOf<State>.size(I);
    copy(Index<kOffset>{}, kPackLanes * kOffset + int64_t{lane} * kSize, Index<kSize>{});
  });
}

template <class State>
inline State load_lane(const char* pack, int lane) {
  State state;
  for_each_field<State>(lane, [&]<int Offset, int Size>(Index<Offset>, int64_t at, Index<Size>) {
    std::memcpy(reinterpret_cast<char*>(&state) + Offset, pack + at, Size);
  });
  return state;
}

// Or it stores again what is there, since storing under a mask is slow on some processors.
template <class State>
inline void store_lane(char* pack, int lane, const State& state, bool changes = true) {
  for_each_field<State>(lane, [&]<int Offset, int Size>(Index<Offset>, int64_t at, Index<Size>) {
    Unsigned<Size> bits;
    Unsigned<Size> old;
    std::memcpy(&bits, reinterpret_cast<const char*>(&state) + Offset, Size);
    std::memcpy(&old, pack + at, Size);
    const auto mask = static_cast<Unsigned<Size>>(-static_cast<Unsigned<Size>>(changes));
    bits = static_cast<Unsigned<Size>>((bits & mask) | (old & ~mask));
    std::memcpy(pack + at, &bits, Size);
  });
}

}  // namespace monofold::detail::cpu
