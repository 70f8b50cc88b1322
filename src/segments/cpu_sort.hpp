// The CPU's radix sort. It takes the highest digit first, so that the others sort within the cache.
#pragma once

#include <monofold/detail/segments/sort_pass.hpp>

#include <functional>

namespace monofold::detail::cpu {

struct Sort {
  SortKeys keys;
  Findings* findings;  // or null
  Positions items;
  Integers sorted;
  Integers offsets;  // with no data, if they are not wanted
  // Gives working memory of so many bytes.
  std::function<void*(int64_t)> allocate;
};

void sort(const Sort& call);

}  // namespace monofold::detail::cpu
