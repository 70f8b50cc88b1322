// Reductions and scans by a block of your own kernel, with the bits of the calls on whole arrays.
//
// Thread i holds elements i * Items and on, where Items is a power of two. Only the first `count`
// elements exist, and the first has the index `first_index`. All threads call, with the same
// `count`, in a one-dimensional block of whole warps. The calls share 32 states of static shared
// memory, and need no barrier between them.
#pragma once

#include <monofold/detail/nvcc/collective.cuh>
#include <monofold/monoid.hpp>
#include <monofold/ops/parts/operator_math.hpp>

namespace monofold {

// Every thread gets the result.
template <class Op, int Items>
MONOFOLD_DEVICE typename Op::Output block_reduce(const Op& op,
                                                 const typename Op::Input (&items)[Items],
                                                 int count = detail::cuda::kEveryItem,
                                                 int64_t first_index = 0) {
  return detail::cuda::Collective<detail::cuda::BlockGroup, Op, Items>(op, count, first_index)
      .reduce(items);
}

// `results` may be `items`. Those past `count` are left as they are.
template <class Op, int Items>
MONOFOLD_DEVICE void block_scan(const Op& op, const typename Op::Input (&items)[Items],
                                typename Op::Output (&results)[Items],
                                int count = detail::cuda::kEveryItem, int64_t first_index = 0) {
  detail::cuda::Collective<detail::cuda::BlockGroup, Op, Items>(op, count, first_index)
      .template scan<false>(items, results);
}

// The same, but each result leaves out its own element.
template <class Op, int Items>
MONOFOLD_DEVICE void block_exclusive_scan(const Op& op, const typename Op::Input (&items)[Items],
                                          typename Op::Output (&results)[Items],
                                          int count = detail::cuda::kEveryItem,
                                          int64_t first_index = 0) {
  detail::cuda::Collective<detail::cuda::BlockGroup, Op, Items>(op, count, first_index)
      .template scan<true>(items, results);
}

}  // namespace monofold
