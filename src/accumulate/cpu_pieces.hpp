// Copies pieces of a problem's arrays to and from dense buffers, on all threads.
#pragma once

#include <monofold/core/integers.hpp>
#include <monofold/detail/plan/problem.hpp>

namespace monofold::detail::cpu {

// Elements [start, start + length) of sequences [first, first + count).
struct Piece {
  int64_t first;
  int64_t count;
  int64_t start;
  int64_t length;
};

// One array's share of a piece. In the buffer, either the sequences or their elements are
// neighbours. What an input repeats along one of the two is there only once.
class DensePiece {
 public:
  DensePiece(const Problem& problem, int operand, const Piece& piece, bool in_columns);

  int64_t bytes() const { return inner_.count * outer_.count * size_; }
  // The array, as it is in a buffer.
  Operand at(char* buffer) const;
  // Where it lies, if it is dense there too. Otherwise null.
  char* in_place() const;

  void gather(char* buffer) const { copy(buffer, true); }
  void scatter(char* buffer) const { copy(buffer, false); }

 private:
  struct Way {
    const Extents* axes;
    const int64_t (*strides)[kMaxAxes];
    int64_t first;
    int64_t count;

    int64_t offset(int64_t index) const { return axes->offset(first + index, *strides); }
    int64_t stride() const { return (*strides)[0]; }
    // How many from this one on are a stride apart.
    int64_t straight(int64_t index) const {
      return min(count - index, axes->extents[0] - (first + index) % axes->extents[0]);
    }
  };

  void copy(char* buffer, bool gathers) const;

  char* data_;
  int size_;
  bool inner_is_kept_;
  Way inner_;
  Way outer_;
};

}  // namespace monofold::detail::cpu
