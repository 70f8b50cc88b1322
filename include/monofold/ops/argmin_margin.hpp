#pragma once

#include <monofold/ops/parts/arg_best_margin.hpp>

namespace monofold::ops {

struct argmin_margin : detail::ArgBestMarginBuiltin<detail::Prefer::smallest> {};

}  // namespace monofold::ops
