#pragma once

#include <monofold/ops/parts/arg_best.hpp>

namespace monofold::ops {

struct argmax : detail::ArgBestBuiltin<detail::Prefer::largest> {};

}  // namespace monofold::ops
