#include "accumulate/cpu_pieces.hpp"

#include <monofold/detail/cpu/runtime.hpp>

#include <algorithm>
#include <cstring>

namespace monofold::detail::cpu {
namespace {

template <int Size>
void copy_each(const char* from, int64_t from_stride, char* to, int64_t to_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, Size);
}

void copy_line(int size, const char* from, int64_t from_stride, char* to, int64_t to_stride,
               int64_t count) {
  static constexpr decltype(&copy_each<1>) kByHeight[] = {copy_each<1>, copy_each<2>, copy_each<4>,
                                                          copy_each<8>, copy_each<16>};
  if (from_stride == size && to_stride == size) {
    std::memcpy(to, from, static_cast<std::size_t>(count * size));
  } else {
    kByHeight[floor_log2(size)](from, from_stride, to, to_stride, count);
  }
}

}  // namespace

DensePiece::DensePiece(const Problem& problem, int operand, const Piece& piece, bool in_columns)
    : data_(problem.arrays.operands[operand].data), size_(problem.element_size(operand)) {
  const Layout& layout = problem.arrays.layout;
  const Operand& array = problem.arrays.operands[operand];
  Way ways[] = {{&layout.folded, &array.folded_strides, piece.start, piece.length},
                {&layout.kept, &array.kept_strides, piece.first, piece.count}};
  for (Way& way : ways) {
    if (std::ranges::count(*way.strides, 0) == kMaxAxes) way.count = min<int64_t>(way.count, 1);
  }
  inner_is_kept_ = ways[0].count == 1 || (in_columns && ways[1].count > 1);
  inner_ = ways[inner_is_kept_ ? 1 : 0];
  outer_ = ways[inner_is_kept_ ? 0 : 1];
}

Operand DensePiece::at(char* buffer) const {
  Operand array{buffer, buffer, buffer + bytes(), {}, {}};
  (inner_is_kept_ ? array.kept_strides : array.folded_strides)[0] = inner_.count > 1 ? size_ : 0;
  (inner_is_kept_ ? array.folded_strides : array.kept_strides)[0] =
      outer_.count > 1 ? inner_.count * size_ : 0;
  return array;
}

char* DensePiece::in_place() const {
  const auto is_dense = [](const Way& way, int64_t stride) {
    return way.count == 1 || (way.stride() == stride && way.straight(0) == way.count);
  };
  if (bytes() == 0 || !is_dense(inner_, size_) || !is_dense(outer_, inner_.count * size_)) {
    return nullptr;
  }
  return data_ + inner_.offset(0) + outer_.offset(0);
}

void DensePiece::copy(char* buffer, bool gathers) const {
  const int64_t total = inner_.count * outer_.count;
  const int64_t each = least_task_length();
  char* const dense = in_place();
  parallel_for(ceil_div(total, each), [&](int64_t task) {
    const int64_t end = min(total, (task + 1) * each);
    for (int64_t done = task * each; done < end;) {
      const int64_t along = done % inner_.count;
      const int64_t count = dense != nullptr ? end - done : min(end - done, inner_.straight(along));
      const int64_t stride = dense != nullptr ? size_ : inner_.stride();
      char* there = data_ + outer_.offset(done / inner_.count) + inner_.offset(along);
      char* here = buffer + done * size_;
      gathers ? copy_line(size_, there, stride, here, size_, count)
              : copy_line(size_, here, size_, there, stride, count);
      done += count;
    }
  });
}

}  // namespace monofold::detail::cpu
