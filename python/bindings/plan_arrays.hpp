// Reads back from a plan the arrays that describe it. Nothing here waits.
#pragma once

#include <monofold/reduce.hpp>

#include "call.hpp"
#include "core/steps.hpp"
#include "segments/sort.hpp"

namespace monofold::python {

class PlanArrays {
 public:
  explicit PlanArrays(const Call& call)
      : call_(call), target_(call.device()), working_(target_, detail::Storage::Life::call) {}

  const detail::Target& target() const { return target_; }

  OutputView vector(DType dtype, int64_t count) { return working_.vector(target_, dtype, count); }

  // An entry's row is the number of later rows that start at or before it. One that is past the
  // end gets the number of rows.
  InputView rows_of_entries(const InputView& offsets, int64_t entries) {
    OutputView rows = vector(DType::int64, entries);
    detail::Integers starts = detail::integers_of(offsets);
    starts.data += starts.stride;
    detail::for_each(target_, entries,
                     detail::CountKeysUnder{starts, offsets.size() - 1, entries + 1, 1,
                                            detail::integers_of(rows)});
    return rows;
  }

  // Puts the elements of each array, which were gathered by `order`, back in their places.
  void undo(const InputView& order, std::span<InputView> arrays) {
    const InputView inverse = detail::sort_by_keys(target_, working_, {order, {order.size()}},
                                                   nullptr, detail::Storage::Life::call);
    for (InputView& array : arrays) array = detail::gather(target_, working_, array, inverse);
  }

  // A copy in the call's library.
  nb::object deliver(const InputView& array, DType dtype) const {
    const Output copy = call_.output("out", nb::none(), array.shape(), dtype);
    sum(call_.device(), array, Dims{}, copy.memory.view);
    return call_.deliver(copy, nb::none());
  }

 private:
  const Call& call_;
  detail::Target target_;
  detail::Storage working_;
};

}  // namespace monofold::python
