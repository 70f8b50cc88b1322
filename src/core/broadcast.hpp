// Brings several inputs to one type and one shape, by NumPy's rules and without touching elements.
#pragma once

#include <monofold/view.hpp>

#include <array>
#include <span>
#include <vector>

namespace monofold::detail {

// float16 and bfloat16 meet in float32.
DType promote(DType a, DType b);
DType common_type(std::span<const InputView> inputs);

// Throws ValueError if there is none. Each input has a name, for the message.
Dims broadcast_shape(std::span<const InputView> inputs, std::span<const char* const> names);

bool broadcasts_to(const Dims& shape, const Dims& wanted);

// Throws unless it has bools, and broadcasts to the shape of x.
void check_where(const InputView& where, const Dims& shape);

// The array must broadcast to the shape.
InputView broadcast_to(const InputView& array, const Dims& shape);

std::vector<InputView> broadcast(std::span<const InputView> inputs,
                                 std::span<const char* const> names);

// For vecdot, whose axis counts in each array by itself and is not broadcast. Gives both arrays the
// same rank, with their vectors along that axis.
std::array<InputView, 2> align_vectors(const InputView& x, const InputView& y, int64_t axis);

}  // namespace monofold::detail
