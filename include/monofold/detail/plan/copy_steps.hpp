// The steps, as in index_steps.hpp, that copy elements of arrays with any number of axes.
#pragma once

#include <monofold/detail/plan/index_steps.hpp>

namespace monofold::detail {

// In bytes.
struct Places {
  int64_t from;
  int64_t to;
};

// A power of two of bytes, up to 16. A GPU's addresses are multiples of that.
MONOFOLD_INLINE void move_bytes(char* to, const char* from, int bytes) {
  const auto move = [&]<int Bytes>(Index<Bytes>) {
#ifdef __CUDA_ARCH__
    struct alignas(Bytes) Words {
      Unsigned<min(Bytes, 8)> of[ceil_div(Bytes, 8)];
    };
    *reinterpret_cast<Words*>(to) = *reinterpret_cast<const Words*>(from);
#else
    __builtin_memcpy(to, from, Bytes);
#endif
  };
  if (bytes == 4) return move(Index<4>{});
  if (bytes == 16) return move(Index<16>{});
  if (bytes == 8) return move(Index<8>{});
  bytes == 2 ? move(Index<2>{}) : move(Index<1>{});
}

// For a plain copy, the axes are split in two. An element's places are the sum of an entry from
// each half's table.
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
    move_bytes(to + near.to + far.to, from + near.from + far.from, bytes);
  }
};

// Copies the rows that ids name, from one array or into the other.
struct MoveRows {
  static constexpr const char* kName = "MoveRows";

  // In bytes.
  struct Distances {
    int64_t from;
    int64_t to;
    int64_t id;
  };

  // What is moved if there is no `from`, and what an id takes if it names no row.
  alignas(16) char constant[16];
  const char* from;
  char* to;
  int bytes;
  Integers ids;  // whose stride is 1
  IdRange range;
  bool puts;
  int64_t row_stride;
  // Unless it is null, so many ids of a contiguous vector are left out.
  const int64_t* skipped;
  int rank;
  // The fastest first.
  struct {
    int64_t extent;
    Distances strides;
  } axes[FindPlaces::kMostAxes];

  MONOFOLD_INLINE Distances locate(int64_t i) const {
    Distances sum{};
    MONOFOLD_NO_UNROLL
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t outer = axis + 1 < rank ? i / axes[axis].extent : 0;
      const int64_t index = i - outer * axes[axis].extent;
      const Distances& strides = axes[axis].strides;
      sum = {sum.from + index * strides.from, sum.to + index * strides.to,
             sum.id + index * strides.id};
      i = outer;
    }
    return sum;
  }

  MONOFOLD_INLINE void move(const Distances& at) const {
    if (skipped != nullptr && at.id < *skipped * ids.bytes) return;
    const int64_t id = ids[at.id];
    if (puts && !range.holds(id)) return;
    char* target = to + at.to + (puts ? id * row_stride : 0);
    if (from == nullptr || !range.holds(id)) return move_bytes(target, constant, bytes);
    move_bytes(target, from + at.from + (puts ? 0 : id * row_stride), bytes);
  }

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    move(locate(i));
  }
};

}  // namespace monofold::detail
