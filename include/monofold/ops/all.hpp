#pragma once

#include <monofold/ops/parts/logical.hpp>

namespace monofold::ops {

struct all : detail::LogicalBuiltin<false> {};

}  // namespace monofold::ops
