#pragma once

#include <monofold/ops/parts/arg_best.hpp>

namespace monofold::ops {

struct nanargmax : detail::NanArgBestBuiltin<detail::Prefer::largest> {};

}  // namespace monofold::ops
