#include "core/checks.hpp"

#include <monofold/error.hpp>

#include <cstdlib>
#include <utility>

#include "core/message.hpp"

namespace monofold::detail {
namespace {

// How many bytes the array spans along the axes whose stride is not a multiple of `period`.
int64_t span_within(const InputView& array, int64_t period) {
  int64_t span = size_of(array.dtype());
  for (int axis = 0; axis < array.rank(); ++axis) {
    const int64_t stride = std::abs(array.byte_strides()[axis]);
    if (stride % period != 0) span += (array.shape()[axis] - 1) * stride;
  }
  return span;
}

// Whether the arrays keep to separate parts of every `period` bytes.
bool interleave(const InputView& a, const InputView& b, int64_t period) {
  const int64_t gap = ((b.lowest() - a.lowest()) % period + period) % period;
  return span_within(a, period) <= gap && gap + span_within(b, period) <= period;
}

}  // namespace

int check_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw AxisError(join("axis ", axis, " is out of bounds for an array of dimension ", rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet check_axes(const Axes& axes, int rank) {
  if (axes.listed() == nullptr) return {(uint64_t{1} << rank) - 1};
  AxisSet set;
  // As in NumPy and PyTorch, one number passes for a vector.
  if (rank == 0 && (*axes.listed() == Dims{0} || *axes.listed() == Dims{-1})) return set;
  for (const int64_t given : *axes.listed()) {
    const auto axis = static_cast<std::size_t>(check_axis(given, rank));
    if (set[axis]) throw ValueError(join("axis ", *axes.listed(), " names an axis twice"));
    set[axis] = true;
  }
  return set;
}

Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdims) {
  Dims reduced;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!axes[static_cast<std::size_t>(axis)]) {
      reduced.push_back(shape[axis]);
    } else if (keepdims) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

void check_dtype(std::string_view name, const InputView& array, DType expected) {
  if (array.dtype() != expected) {
    throw TypeError(join(name, " has dtype ", array.dtype(), ", but must have ", expected));
  }
}

void check_shape(std::string_view name, const InputView& array, const Dims& expected) {
  if (array.shape() != expected) {
    throw ValueError(join(name, " has shape ", array.shape(), ", but must have ", expected));
  }
}

void check_index_dtype(std::string_view name, const InputView& array) {
  if (array.dtype() != DType::int64 && array.dtype() != DType::int32) {
    throw TypeError(join(name, " has dtype ", array.dtype(), ", but must have int64 or int32"));
  }
}

void check_indices_fit(std::string_view name, const InputView& array, int64_t length) {
  if (array.dtype() == DType::int32 && length - 1 > highest<int32_t>()) {
    throw ValueError(join(name, " has dtype int32, which cannot hold every index into ", length,
                          " elements: it must have int64"));
  }
}

void check_aligned(std::string_view name, const InputView& array) {
  auto bits = reinterpret_cast<int64_t>(array.data());
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] > 1) bits |= array.byte_strides()[axis];
  }
  if (array.size() > 0 && bits % size_of(array.dtype()) != 0) {
    throw ValueError(join(name, " has elements whose addresses are not multiples of their size"));
  }
}

void check_distinct_elements(std::string_view name, const InputView& out) {
  if (out.size() <= 1) return;
  // Each axis has to step over all that the finer axes span.
  const auto fineness = [&](int axis) {
    return std::pair{std::abs(out.byte_strides()[axis]), axis};
  };
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.shape()[axis] == 1) continue;
    int64_t span = size_of(out.dtype());
    for (int other = 0; other < out.rank(); ++other) {
      if (fineness(other) < fineness(axis))
        span += (out.shape()[other] - 1) * fineness(other).first;
    }
    if (fineness(axis).first < span) {
      throw ValueError(
          join(name, " has elements that overlap: its strides in bytes are ", out.byte_strides()));
    }
  }
}

bool is_in_place(const InputView& out, const InputView& input) {
  if (out.data() != input.data() || size_of(out.dtype()) != size_of(input.dtype())) return false;
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (out.shape()[axis] > 1 && out.byte_strides()[axis] != input.byte_strides()[axis])
      return false;
  }
  return true;
}

void check_disjoint(std::string_view name, const InputView& out, std::string_view other_name,
                    const InputView& other) {
  if (out.size() == 0 || other.size() == 0) return;
  if (out.end() <= other.lowest() || other.end() <= out.lowest()) return;
  for (const int64_t stride : out.byte_strides()) {
    if (stride != 0 && interleave(out, other, std::abs(stride))) return;
  }
  throw ValueError(join(name, " overlaps ", other_name, " in memory"));
}

}  // namespace monofold::detail
