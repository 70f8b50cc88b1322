// Refuses an array that a device cannot reach, which would otherwise be a crash.
#pragma once

#include <monofold/view.hpp>

#include <string_view>

#include "runtime/cuda/driver.hpp"

namespace monofold::detail::gpu {

class Queue;

// The array has elements.
void check_on_gpu(const Queue& queue, std::string_view name, const InputView& array);
void check_on_host(const api::Driver& functions, std::string_view name, const InputView& array);

// Whether all these bytes are in one block of page-locked host memory.
bool is_pinned(const char* lowest, const char* end);

}  // namespace monofold::detail::gpu
