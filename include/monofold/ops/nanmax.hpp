#pragma once

#include <monofold/ops/parts/extreme.hpp>

namespace monofold::ops {

struct nanmax : detail::NanExtremeBuiltin<detail::Prefer::largest> {};

}  // namespace monofold::ops
