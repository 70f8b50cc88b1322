// Sorts items by integer keys, on either device.
#pragma once

#include <monofold/detail/segments/sort_pass.hpp>

#include "core/storage.hpp"

namespace monofold::detail {

// A key that the range does not hold counts as the highest, or if it `drops` as one more.
struct Keys {
  InputView array;
  IdRange range;
  bool drops = false;
  Findings* findings = nullptr;  // for the bad ones
};

// A new vector of the items, whose elements have up to 8 bytes, in the order of their keys. Equal
// keys keep their order. With no items, it has the keys' positions. Working memory has the given
// life. Unless `offsets` is null, it gets where each of the range's keys starts, and then the end.
OutputView sort_by_keys(const Target& target, Storage& storage, const Keys& keys,
                        const InputView* items, Storage::Life working,
                        const OutputView* offsets = nullptr);

// A new vector for those offsets.
OutputView vector_for_offsets(const Target& target, Storage& storage, const Keys& keys);

}  // namespace monofold::detail
