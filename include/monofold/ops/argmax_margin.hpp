#pragma once

#include <monofold/ops/parts/arg_best_margin.hpp>

namespace monofold::ops {

struct argmax_margin : detail::ArgBestMarginBuiltin<detail::Prefer::largest> {};

}  // namespace monofold::ops
