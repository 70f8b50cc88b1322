// Ragged data: reductions, scans and softmax of each segment of an array's axis. A segment's
// results have the bits that it gives as an array of its own.
#pragma once

#include <monofold/number.hpp>
#include <monofold/scan.hpp>

#include <memory>

namespace monofold {

namespace detail {
struct SegmentTable;
}

struct SegmentOptions {
  // Checking waits for the stream, and so cannot be captured. Without it, bad offsets, lengths or
  // ids give unspecified results, but no access outside the arrays.
  bool validate = true;
  // The length of the values' axis, if it is known. A GPU that may neither wait for it nor is
  // told it plans again in every call.
  std::optional<int64_t> size = {};
  // For ids: one that puts its element in no segment, such as a padding id. It may be any number.
  std::optional<int64_t> ignore = {};
};

// A division of an axis into segments, checked and planned once. The plan refers to no array of the
// caller's. Copies share it, as do graphs that have captured a call with it.
class Segments {
 public:
  // Segment i is [offsets[i], offsets[i + 1]). They are int32, uint32 or int64, and start at 0.
  static Segments from_offsets(const Device& device, const InputView& offsets,
                               const SegmentOptions& options = {});

  // Lengths and ids have any integer type.
  static Segments from_lengths(const Device& device, const InputView& lengths,
                               const SegmentOptions& options = {});

  // Element i is in segment ids[i]. Each segment keeps its elements in their order.
  static Segments from_ids(const Device& device, const InputView& ids, int64_t num_segments,
                           const SegmentOptions& options = {});

  // Declared so that a move is a copy, and none is ever left without a plan.
  Segments(const Segments&) = default;
  Segments& operator=(const Segments&) = default;

  int64_t num_segments() const;
  std::optional<int64_t> size() const;

  // `out` is a vector of int64, or of int32 if the size is known to fit.
  void lengths(const Device& device, const OutputView& out) const;

  // The same segments, for calls along another axis than the first.
  Segments along(int64_t axis) const {
    Segments moved = *this;
    moved.axis_ = axis;
    return moved;
  }
  int64_t axis() const { return axis_; }

 private:
  friend struct detail::SegmentTable;

  explicit Segments(std::shared_ptr<const detail::SegmentTable> table) : table_(std::move(table)) {}

  std::shared_ptr<const detail::SegmentTable> table_;
  int64_t axis_ = 0;
};

// As reduce() along the segments' axis, but the outputs have a row for each segment. An index
// counts in the whole array. `empty` replaces the results of an empty segment: one number, or one
// for each output.
void segment_reduce(const Device& device, std::span<const Op> ops,
                    std::span<const InputView> inputs, const Segments& segments,
                    std::span<const OutputView> outputs, std::span<const Number> empty = {});

inline void segment_reduce(const Device& device, Op op, const InputView& x,
                           const Segments& segments, const OutputView& out,
                           const std::optional<Number>& empty = {}) {
  segment_reduce(device, std::span(&op, 1), {&x, 1}, segments, {&out, 1},
                 empty ? std::span(&*empty, 1) : std::span<const Number>());
}

// As scan(), starting again with each segment. include_initial adds an element to
// each.
void segment_scan(const Device& device, std::span<const Op> ops, std::span<const InputView> inputs,
                  const Segments& segments, std::span<const OutputView> outputs,
                  const ScanOptions& options = {});

inline void segment_scan(const Device& device, Op op, const InputView& x, const Segments& segments,
                         const OutputView& out, const ScanOptions& options = {}) {
  segment_scan(device, std::span(&op, 1), {&x, 1}, segments, {&out, 1}, options);
}

// As linear_recurrence(), starting each segment from its own state. `initial` is broadcast to the
// shape of a reduction's result.
void segment_recurrence(const Device& device, const InputView& a, const InputView& b,
                        const Segments& segments, const OutputView& out,
                        const ArrayOrNumber& initial, const ScanOptions& options = {});

// As softmax() and log_softmax(), within each segment.
void segment_softmax(const Device& device, const InputView& x, const Segments& segments,
                     const OutputView& out);
void segment_log_softmax(const Device& device, const InputView& x, const Segments& segments,
                         const OutputView& out);

}  // namespace monofold
