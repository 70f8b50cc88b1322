// Checks on arguments that several entry points share. Each names the argument when it throws.
#pragma once

#include <monofold/axes.hpp>

#include <bitset>
#include <string_view>

namespace monofold::detail {

using AxisSet = std::bitset<Dims::kCapacity>;

int check_axis(int64_t axis, int rank);
AxisSet check_axes(const Axes& axes, int rank);

// The shape that is left when these axes are reduced.
Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdims);

void check_dtype(std::string_view name, const InputView& array, DType expected);
void check_shape(std::string_view name, const InputView& array, const Dims& expected);

// An array of indices is int64 or int32, and holds every position in a sequence of this length.
void check_index_dtype(std::string_view name, const InputView& array);
void check_indices_fit(std::string_view name, const InputView& array, int64_t length);

// Each element's address is a multiple of its size.
void check_aligned(std::string_view name, const InputView& array);

// No two elements of an output share a byte.
void check_distinct_elements(std::string_view name, const InputView& out);

// Whether each element of one array lies just where that of the other does. They have one shape.
bool is_in_place(const InputView& out, const InputView& input);

// The arrays share no byte. Interleaved arrays pass if one of the first's strides separates them.
void check_disjoint(std::string_view name, const InputView& out, std::string_view other_name,
                    const InputView& other);

}  // namespace monofold::detail
