#pragma once

#include <monofold/ops/parts/extreme.hpp>

namespace monofold::ops {

struct min : detail::ExtremeBuiltin<detail::Prefer::smallest> {};

}  // namespace monofold::ops
