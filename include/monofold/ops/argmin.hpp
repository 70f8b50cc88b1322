#pragma once

#include <monofold/ops/parts/arg_best.hpp>

namespace monofold::ops {

struct argmin : detail::ArgBestBuiltin<detail::Prefer::smallest> {};

}  // namespace monofold::ops
