// Reductions and scans of arrays in host memory, by a GPU.
#pragma once

#include "accumulate/summary.hpp"
#include "core/fusion.hpp"

namespace monofold::detail {

enum class Streamed { reduction, scan };

// The problem has sequences. With a summary for each operator, it is a chunk that follows their
// range: they take it in unless the call throws, and a reduction has no outputs.
void stream(const ThroughCuda& device, Streamed what, const Fusion& fusion, const Problem& problem,
            std::span<Summary> summaries = {});

}  // namespace monofold::detail
