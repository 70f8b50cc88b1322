// A call's results as Python has them: arrays, named tuples of arrays, and tuples of those.
#pragma once

#include <memory_resource>

#include "call.hpp"
#include "core/function.hpp"

namespace monofold::python {

// What `out` needs, or else what the call's library prefers.
inline detail::Conventions conventions_of(const Call& call, nb::handle out) {
  const Library& library = call.library();
  return {library.unsigned_sum(), out.is_none() && library.narrows_indices(), !out.is_none()};
}

// The arrays that take the results: those in `out`, which has the form that deliver() returns, or
// new ones if that is None. `op` is the call's operator or operators, or None.
class ResultArrays {
 public:
  ResultArrays(const Call& call, const detail::Results& results, nb::handle op, nb::handle out);

  detail::Outputs views() const { return views_; }
  nb::object deliver() const;

 private:
  const Call& call_;
  const detail::Results& results_;
  nb::handle op_;
  nb::handle out_;
  // Enough for the usual call, which then allocates nothing.
  std::byte buffer_[2 * (sizeof(Output) + sizeof(OutputView))];
  std::pmr::monotonic_buffer_resource arena_{buffer_, sizeof(buffer_)};
  std::pmr::vector<Output> arrays_{&arena_};
  std::pmr::vector<OutputView> views_{&arena_};
};

// The results in that form, with a Shaped for each array.
nb::object describe(const detail::Results& results, nb::handle op);

}  // namespace monofold::python
