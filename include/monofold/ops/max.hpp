#pragma once

#include <monofold/ops/parts/extreme.hpp>

namespace monofold::ops {

struct max : detail::ExtremeBuiltin<detail::Prefer::largest> {};

}  // namespace monofold::ops
