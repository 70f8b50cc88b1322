// Functions of each element by itself, with the same bits on every device: those of
// detail/elementwise/functions.hpp, which take floats, and "cast". 16-bit floats are computed in
// float32.
#pragma once

#include <monofold/device.hpp>
#include <monofold/view.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace monofold::detail {

// The result's type. `chosen` is what "cast" gives; for another function it can only confirm.
DType elementwise_type(std::string_view function, DType input, std::optional<DType> chosen);

// It stands among the inputs, before the array with this place, and is rounded to the working type.
struct ConstantInput {
  double value;
  int64_t place;
};

// The inputs have one type, and broadcast to out's shape. `out` may be one of them.
//
// "cast" rounds as PyTorch's Tensor.to does. Where that is undefined, a float saturates at an
// integer type's limits and NaN gives 0. Every NaN gets the same bits, except in a copy to the same
// type.
void elementwise(const Device& device, std::string_view function, std::span<const InputView> inputs,
                 const OutputView& out, std::optional<ConstantInput> constant = {});

}  // namespace monofold::detail
