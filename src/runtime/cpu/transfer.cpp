#include "runtime/cpu/transfer.hpp"

#include <utility>

#include "runtime/cpu/isa.hpp"
#include "runtime/cpu/prefetch.hpp"

namespace monofold::detail::cpu {
namespace {

bool is_integer(DType dtype) { return dtype > DType::boolean && dtype < DType::float16; }

bool are_alike(DType a, DType b) {
  return a == b || (is_integer(a) && is_integer(b) && size_of(a) == size_of(b));
}

// The moving axes of a line, and one operand's place on them.
struct Path {
  Path(const Line& line, const Operand& array)
      : axes(line.is_along ? line.problem.arrays.layout.folded : line.problem.arrays.layout.kept),
        strides(line.is_along ? array.folded_strides : array.kept_strides),
        start(line.is_along ? array.sequence(line.problem.arrays.layout, line.index)
                            : array.data + line.problem.arrays.layout.folded.offset(
                                               line.index, array.folded_strides)) {}

  char* at(int64_t item) const { return start + axes.offset(item, strides); }

  const Extents& axes;
  const int64_t (&strides)[kMaxAxes];
  char* start;
};

}  // namespace

Transfer::Transfer(const Problem& problem, int operand, DType own)
    : problem_(problem), operand_(operand), own_(own) {
  const DType stored = problem.stored[operand];
  // A stored bool may be any byte.
  keeps_bits_ = are_alike(stored, own) && own != DType::boolean;
  if (operand >= problem.op.inputs) {
    copy_ = find_copy(own, stored);
  } else if (const DType cast = problem.cast[operand]; cast == stored) {
    copy_ = find_copy(stored, own);
  } else if (are_alike(cast, own)) {
    copy_ = find_copy(stored, cast);
  } else {
    cast_ = find_copy(stored, cast);
    copy_ = find_copy(cast, own);
    keeps_bits_ = false;
  }
}

void Transfer::copy(char* array, int64_t stride, char* buffer, int64_t spacing, int count) const {
  if (operand_ >= problem_.op.inputs) return copy_(buffer, spacing, array, stride, count);
  if (cast_ == nullptr) return copy_(array, stride, buffer, spacing, count);
  char cast[kBlock * sizeof(Complex<double>)];
  const int size = size_of(problem_.cast[operand_]);
  for (int done = 0; done < count; done += kBlock) {
    cast_(array + done * stride, stride, cast, size, min(kBlock, count - done));
    copy_(cast, size, buffer + done * spacing, spacing, min(kBlock, count - done));
  }
}

void Transfer::copy(const Line& line, int64_t first, int count, char* buffer,
                    int64_t spacing) const {
  const Path path(line, problem_.arrays.operands[operand_]);
  for (int done = 0; done < count;) {
    const int64_t extent = path.axes.extents[0];
    const int64_t room = path.axes.rank == 1 ? count : extent - (first + done) % extent;
    const auto stretch = static_cast<int>(min<int64_t>(room, count - done));
    copy(path.at(first + done), path.strides[0], buffer + done * spacing, spacing, stretch);
    done += stretch;
  }
}

void Transfer::convert(const monofold_simd::Lines& array, const monofold_simd::Lines& buffer,
                       int width, int lines, int64_t ahead) const {
  const DType stored = problem_.stored[operand_];
  if (array.stride == width * size_of(stored) && buffer.stride == width * size_of(own_)) {
    width *= std::exchange(lines, 1);
  }
  const bool writes = operand_ >= problem_.op.inputs;
  const monofold_simd::Lines& from = writes ? buffer : array;
  const monofold_simd::Lines& to = writes ? array : buffer;
  const auto vectors = moves().convert[static_cast<int>(writes ? own_ : stored)]
                                      [static_cast<int>(writes ? stored : own_)];
  if (vectors != nullptr && cast_ == nullptr && width >= monofold_simd::kLeastConverted) {
    return vectors({from.first, to.first, {width}, {lines, from.stride, to.stride}, writes, ahead});
  }
  for (int line = 0; line < lines; ++line) {
    copy(array.first + line * array.stride, size_of(stored), buffer.first + line * buffer.stride,
         size_of(own_), width);
  }
}

const void* read_records(const Line& line, int64_t first, int count, const Record& record,
                         void* buffer) {
  const Problem& problem = line.problem;
  for (int i = 0; i < record.fields; ++i) {
    const Transfer transfer(problem, i, record.types[i]);
    if (record.fields == 1 && transfer.keeps_bits()) {
      const Path path(line, problem.arrays.operands[0]);
      const char* there = path.at(first);
      const auto misalignment = reinterpret_cast<int64_t>(there) & (min(record.bytes, 8) - 1);
      if (path.strides[0] == record.bytes && misalignment == 0 &&
          is_straight(path.axes, first, count)) {
        return there;
      }
    }
    transfer.copy(line, first, count, static_cast<char*>(buffer) + record.offsets[i], record.bytes);
  }
  return buffer;
}

void write_records(const Line& line, int64_t first, int count, const Record& record,
                   const void* records) {
  const Problem& problem = line.problem;
  char* fields = static_cast<char*>(const_cast<void*>(records));
  for (int i = 0; i < problem.op.outputs; ++i) {
    if (count > 1) {
      const Path path(line, problem.arrays.operands[problem.op.inputs + i]);
      prefetch_later_results(path.at(first), path.strides[0], count);
    }
    Transfer(problem, problem.op.inputs + i, record.types[i])
        .copy(line, first, count, fields + record.offsets[i], record.bytes);
  }
}

}  // namespace monofold::detail::cpu
