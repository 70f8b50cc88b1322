// The built-in operators.
#pragma once

#include <monofold/ops/argmax.hpp>
#include <monofold/ops/argmax_margin.hpp>
#include <monofold/ops/sum.hpp>

namespace monofold::detail {

using BuiltinList =
    Tuple<ops::sum, ops::argmax, ops::argmin, ops::argmax_margin, ops::argmin_margin>;

}  // namespace monofold::detail
