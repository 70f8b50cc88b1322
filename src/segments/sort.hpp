// Groups positions by integer keys, on either device.
#pragma once

#include "core/storage.hpp"

namespace monofold::detail {

// Keys are from 0 to bound - 1. Any other counts as the highest.
struct Keys {
  InputView array;
  int64_t bound;
};

// A new vector of the keys' positions, in which they ascend. Equal keys keep the order in which
// `positions` lists them, or if that is null their own. Working memory has the given life.
OutputView sort_positions(const Target& target, Storage& storage, const Keys& keys,
                          const InputView* positions, Storage::Life working);

// A new vector of where each key starts in that order, and then the end.
OutputView offsets_of_keys(const Target& target, Storage& storage, const Keys& keys,
                           const InputView& order);

}  // namespace monofold::detail
