// Plans the gather of x in two passes, for a matrix on a GPU whose columns are scattered. One pass
// would fetch a whole sector from the cache for each entry.
#pragma once

#include "core/storage.hpp"
#include "segments/rows.hpp"
#include "sparse/cuda.hpp"

namespace monofold::detail {

// Nothing if that would gain nothing. The indices have been checked, and the findings are those of
// narrowing them. The plan is complete once the stream has come so far.
std::optional<gpu::StagedIndices> plan_gather(const Target& target, Storage& storage,
                                              const Rows& rows, const InputView& indices,
                                              int64_t columns, DType dtype,
                                              const Findings& findings);

}  // namespace monofold::detail
