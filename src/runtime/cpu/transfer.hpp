// Copies between a line of one operand and a buffer of another type.
#pragma once

#include <monofold/detail/cpu/blocks.hpp>
#include <monofold/detail/cpu/runtime.hpp>

namespace monofold::detail::cpu {

class Transfer {
 public:
  Transfer(const Problem& problem, int operand, DType own);

  // Whether the array has the buffer's type, as far as bits can tell.
  bool keeps_bits() const { return keeps_bits_; }

  // From an input or to an output, whichever the operand is. Strides are in bytes.
  void copy(char* array, int64_t stride, char* buffer, int64_t spacing, int count) const;
  void copy(const Line& line, int64_t first, int count, char* buffer, int64_t spacing) const;

 private:
  const Problem& problem_;
  int operand_;
  Copy cast_ = nullptr;  // precedes the copy
  Copy copy_;
  bool keeps_bits_;
};

// Whether items [first, first + count) lie on one line of the fastest axis, at one stride.
inline bool is_straight(const Extents& axes, int64_t first, int64_t count) {
  return axes.rank == 1 || first % axes.extents[0] + count <= axes.extents[0];
}

}  // namespace monofold::detail::cpu
