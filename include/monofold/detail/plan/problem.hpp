// A checked call, in the form that plans and back ends take.
#pragma once

#include <monofold/core/description.hpp>
#include <monofold/detail/plan/layout.hpp>
#include <monofold/dtype.hpp>

#include <cstdlib>

namespace monofold::detail {

struct Problem {
  OperatorFacts op;
  Arrays<> arrays;
  DType stored[kMaxOperands];
  // What each input's elements are cast to, before the operator converts them to its own type.
  DType cast[kMaxInputs];

  // For a scan. If it is exclusive, the inputs' last elements are not read, and need not exist.
  bool exclusive;
  // For a scan: whether each input is one number in host memory, whatever the device.
  bool constant[kMaxInputs];
  // For a reduction on the GPU: whether the sequences are tiles of longer ones (see TileJob).
  bool is_tiles;

  int operand_count() const { return op.inputs + op.outputs; }
  int element_size(int operand) const { return size_of(stored[operand]); }
  int64_t sequences() const { return arrays.layout.kept.count; }
  int64_t length() const { return arrays.layout.folded.count; }

  // Elements [start, start + count) of each sequence, which lies along one axis.
  Problem slice(int64_t start, int64_t count) const {
    Problem part = *this;
    part.arrays.layout.first_index += start;
    part.arrays.layout.folded = {count, 1, {count}};
    for (int i = 0; i < operand_count(); ++i) {
      part.arrays.operands[i].data += start * arrays.operands[i].folded_strides[0];
    }
    return part;
  }

  // Whether neighbouring sequences are closer in memory than neighbouring elements of one.
  bool lies_in_columns() const {
    // An input that is broadcast says less about it than one that is not.
    const Operand* input = arrays.operands;
    while (input + 1 < arrays.operands + op.inputs &&
           (input->kept_strides[0] == 0 || input->folded_strides[0] == 0)) {
      ++input;
    }
    const int64_t across = std::abs(input->kept_strides[0]);
    const int64_t along = std::abs(input->folded_strides[0]);
    return sequences() != 1 && (length() == 1 || along == 0 || (across != 0 && across < along));
  }

  int sum_of_sizes(int first_operand, int end_operand) const {
    int bytes = 0;
    for (int i = first_operand; i < end_operand; ++i) bytes += element_size(i);
    return bytes;
  }
  // For one element of each input, and of each output.
  int input_bytes() const { return sum_of_sizes(0, op.inputs); }
  int output_bytes() const { return sum_of_sizes(op.inputs, operand_count()); }
};

}  // namespace monofold::detail
