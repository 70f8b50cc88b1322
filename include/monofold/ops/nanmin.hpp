#pragma once

#include <monofold/ops/parts/extreme.hpp>

namespace monofold::ops {

struct nanmin : detail::NanExtremeBuiltin<detail::Prefer::smallest> {};

}  // namespace monofold::ops
