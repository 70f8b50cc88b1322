// A call's results as Python has them: arrays, named tuples of arrays, and tuples of those.
#pragma once

#include "call.hpp"
#include "core/function.hpp"
#include "inline_vector.hpp"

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
  InlineVector<Output, detail::kMaxOutputs> arrays_;
  InlineVector<OutputView, detail::kMaxOutputs> views_;
};

// The results in that form, with a Shaped for each array.
nb::object describe_results(const detail::Results& results, nb::handle op);

}  // namespace monofold::python
