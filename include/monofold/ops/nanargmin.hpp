#pragma once

#include <monofold/ops/parts/arg_best.hpp>

namespace monofold::ops {

struct nanargmin : detail::NanArgBestBuiltin<detail::Prefer::smallest> {};

}  // namespace monofold::ops
