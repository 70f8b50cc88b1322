// Copies between a line of one operand and a buffer of another type.
#pragma once

#include <monofold/detail/cpu/blocks.hpp>
#include <monofold/detail/cpu/runtime.hpp>

#include "runtime/cpu/tile.hpp"
#include "simd/table.hpp"

namespace monofold::detail::cpu {

class Transfer {
 public:
  Transfer(const Problem& problem, int operand, DType own);

  // Whether the array has the buffer's type, as far as bits can tell.
  bool keeps_bits() const { return keeps_bits_; }

  // From an input or to an output, whichever the operand is. Strides are in bytes.
  void copy(char* array, int64_t stride, char* buffer, int64_t spacing, int count) const;
  void copy(const Line& line, int64_t first, int count, char* buffer, int64_t spacing) const;
  // Of lines that are dense on both sides. It prefetches the array, unless `ahead` is 0.
  void convert(const monofold_simd::Lines& array, const monofold_simd::Lines& buffer, int width,
               int lines, int64_t ahead) const;

 private:
  const Problem& problem_;
  int operand_;
  DType own_;
  Copy cast_ = nullptr;  // precedes the copy
  Copy copy_;
  bool keeps_bits_;
};

}  // namespace monofold::detail::cpu
