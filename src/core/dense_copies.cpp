#include "core/dense_copies.hpp"

#include <monofold/detail/plan/copy_steps.hpp>

#include <numeric>

#include "core/steps.hpp"

namespace monofold::detail {
namespace {

static_assert(FindPlaces::kMostAxes == Dims::kCapacity);

bool needs_no_copy(const InputView& array) {
  return array.end() - array.lowest() <= size_of(array.dtype());
}

OutputView without_strides(const InputView& array) {
  Dims strides = array.shape();
  for (int axis = 0; axis < array.rank(); ++axis) strides[axis] = 0;
  return {const_cast<void*>(array.data()), array.dtype(), array.shape(), strides};
}

}  // namespace

OutputView DenseCopies::allocate_like(const InputView& array, int rank, AxisSet folded) {
  if (array.rank() != rank) folded.reset();
  Dims strides = array.shape();
  int64_t stride = size_of(array.dtype());
  for (const bool is_folded : {true, false}) {
    for (int axis = array.rank() - 1; axis >= 0; --axis) {
      if (folded[static_cast<std::size_t>(axis)] != is_folded) continue;
      strides[axis] = stride;
      stride *= array.shape()[axis];
    }
  }
  // Not scratch memory, whose pool would keep so much for good.
  if (!storage_) storage_.emplace(target_);
  return {storage_->vector(target_, array.dtype(), array.size()).data(), array.dtype(),
          array.shape(), strides};
}

InputView DenseCopies::of_input(const InputView& input, int rank, AxisSet folded) {
  if (needs_no_copy(input)) return without_strides(input);
  OutputView dense = allocate_like(input, rank, folded);
  copy(input, dense);
  return dense;
}

OutputView DenseCopies::of_output(const OutputView& output, int rank, AxisSet folded) {
  if (needs_no_copy(output)) return without_strides(output);
  return outputs_.emplace_back(output, allocate_like(output, rank, folded)).second;
}

void DenseCopies::copy(const InputView& from, const OutputView& to) const {
  // Neighbouring steps write neighbouring elements.
  std::vector<int> axes(static_cast<std::size_t>(to.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int axis) { return std::abs(to.byte_strides()[axis]); });

  // The first table takes axes for as long as that makes the longer one shorter.
  FindPlaces tables[2] = {};
  int64_t lengths[2] = {1, 1};
  for (const int axis : axes) {
    const int64_t extent = to.shape()[axis];
    const int half = tables[1].rank > 0 || lengths[0] * extent > to.size() / lengths[0] ? 1 : 0;
    tables[half].axes[tables[half].rank++] = {extent,
                                              {from.byte_strides()[axis], to.byte_strides()[axis]}};
    lengths[half] *= extent;
  }
  Storage storage(target_, Storage::Life::call);
  for (const int half : {0, 1}) {
    tables[half].places =
        static_cast<Places*>(storage.vector(target_, DType::int64, 2 * lengths[half]).data());
    for_each(target_, lengths[half], tables[half]);
  }
  for_each(target_, to.size(),
           CopyPlaces{static_cast<const char*>(from.data()), static_cast<char*>(to.data()),
                      tables[0].places, tables[1].places, lengths[0], size_of(to.dtype())});
}

}  // namespace monofold::detail
