#pragma once

#include <monofold/ops/parts/logical.hpp>

namespace monofold::ops {

struct any : detail::LogicalBuiltin<true> {};

}  // namespace monofold::ops
