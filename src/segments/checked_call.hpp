// A segmented call whose arrays have been checked, and which needs only a table to run.
#pragma once

#include "core/dense_copies.hpp"
#include "core/fusion.hpp"
#include "segments/call.hpp"
#include "segments/function.hpp"
#include "segments/table.hpp"

namespace monofold::detail {

struct SegmentRequest {
  Task task;
  int64_t axis;
  bool reverse = false;
  std::span<const Number> empty = {};
};

// Throws unless `empty` suits outputs of these names and types.
EmptyResults check_empty(std::span<const Number> empty,
                         std::span<const std::pair<const char*, DType>> outputs);

// The other axes keep their order.
Dims with_axis_first(Dims dims, int axis);

template <class View>
View with_axis_first(const View& array, int axis) {
  return {array.data(), array.dtype(), with_axis_first(array.shape(), axis),
          with_axis_first(array.byte_strides(), axis)};
}

class CheckedSegmentCall {
 public:
  // The Target and `ops` outlive it.
  CheckedSegmentCall(const Target& target, const SegmentRequest& request, std::span<const Op> ops,
                     std::span<const InputView> given_inputs, const SegmentsArgument& segments,
                     std::span<const OutputView> given_outputs);

  // `starts` is for an operator that lifts a segment's first element in its own way.
  void run(const SegmentTable& table, const uint8_t* starts = nullptr) const;

  const Fusion fusion;
  // These are broadcast, and have the divided axis first.
  std::vector<InputView> inputs;
  std::vector<OutputView> outputs;

 private:
  void fill_dropped(const SegmentTable& table) const;

  const Target& target_;
  SegmentRequest request_;
  EmptyResults empty_;
};

}  // namespace monofold::detail
