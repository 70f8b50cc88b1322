// Copies the rows that ids name, on either device.
#pragma once

#include <monofold/detail/plan/copy_steps.hpp>
#include <monofold/scan.hpp>

#include "core/target.hpp"

namespace monofold::detail {

// In both, the arrays have one type, and the ids' axes stand where the other array has `axis`.

// out[..., i, ...] = x[..., ids[i], ...], or 0 if the range does not hold that id.
void take_rows(const Target& target, const InputView& x, int axis, const InputView& ids,
               const IdRange& range, const OutputView& out);

// out[ids[i], ...] = rows[i, ...], for the distinct ids that name a row. `rows` is broadcast, and a
// number is converted. Unless `skipped` is null, it has on the device how many ids to leave out.
void put_rows(const Target& target, const ArrayOrNumber& rows, const InputView& ids,
              const OutputView& out, const int64_t* skipped = nullptr);

}  // namespace monofold::detail
