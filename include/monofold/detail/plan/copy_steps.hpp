// The steps, as in index_steps.hpp, that copy an array of any number of axes. Those are split in
// two, and an element's places are the sum of an entry from each half's table.
#pragma once

#include <monofold/core/numbers.hpp>

namespace monofold::detail {

// In bytes.
struct Places {
  int64_t from;
  int64_t to;
};

struct FindPlaces {
  static constexpr const char* kName = "FindPlaces";
  static constexpr int kMostAxes = 32;

  // The fastest first.
  struct {
    int64_t extent;
    Places strides;
  } axes[kMostAxes];
  int rank;
  Places* places;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    Places sum{};
    int64_t rest = i;
    for (int axis = 0; axis < rank; rest /= axes[axis++].extent) {
      const int64_t index = rest % axes[axis].extent;
      sum.from += index * axes[axis].strides.from;
      sum.to += index * axes[axis].strides.to;
    }
    places[i] = sum;
  }
};

struct CopyPlaces {
  static constexpr const char* kName = "CopyPlaces";

  const char* from;
  char* to;
  const Places* inner;
  const Places* outer;
  int64_t inner_count;
  int bytes;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    const Places near = inner[i % inner_count];
    const Places far = outer[i / inner_count];
    const char* source = from + near.from + far.from;
    char* target = to + near.to + far.to;
    if (bytes == 1) *target = *source;
    if (bytes == 2) move<uint16_t>(source, target);
    if (bytes == 4) move<uint32_t>(source, target);
    for (int at = 0; at + 8 <= bytes; at += 8) move<uint64_t>(source + at, target + at);
  }

 private:
  template <class Word>
  MONOFOLD_INLINE static void move(const char* source, char* target) {
#ifdef __CUDA_ARCH__
    *reinterpret_cast<Word*>(target) = *reinterpret_cast<const Word*>(source);
#else
    __builtin_memcpy(target, source, sizeof(Word));  // the CPU takes elements at any address
#endif
  }
};

}  // namespace monofold::detail
