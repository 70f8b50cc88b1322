#include "segments/move_rows.hpp"

#include <monofold/detail/plan/access.hpp>

#include "core/broadcast.hpp"
#include "core/numbers.hpp"
#include "core/steps.hpp"
#include "runtime/cpu/ranges.hpp"

namespace monofold::detail {
namespace {

MoveRows moving(const void* from, const InputView& ids, const OutputView& to) {
  MoveRows step{};
  step.from = static_cast<const char*>(from);
  step.to = static_cast<char*>(to.data());
  step.bytes = size_of(to.dtype());
  step.ids = integers_of({ids.data(), ids.dtype(), {1}, {1}});
  return step;
}

// The axes come from the last to the first.
void add_axis(MoveRows& step, int64_t extent, const MoveRows::Distances& strides) {
  if (extent == 1) return;
  if (step.rank > 0) {
    auto& [length, last] = step.axes[step.rank - 1];
    if (strides.from == last.from * length && strides.to == last.to * length &&
        strides.id == last.id * length) {
      length *= extent;
      return;
    }
  }
  step.axes[step.rank++] = {extent, strides};
}

bool moves_spans(const MoveRows& step) {
  const MoveRows::Distances& strides = step.axes[0].strides;
  return strides.id == 0 && strides.to == step.bytes &&
         (step.from == nullptr || strides.from == step.bytes);
}

// Makes one element of as many neighbours as an instruction can move.
void widen(MoveRows& step) {
  if (!moves_spans(step)) return;
  int64_t bits = step.axes[0].extent * step.bytes | step.row_stride |
                 reinterpret_cast<int64_t>(step.from) | reinterpret_cast<int64_t>(step.to);
  for (int axis = 1; axis < step.rank; ++axis)
    bits |= step.axes[axis].strides.from | step.axes[axis].strides.to;
  const int bytes = max(common_alignment(bits), step.bytes);
  for (int i = step.bytes; i < bytes; ++i) step.constant[i] = step.constant[i - step.bytes];
  step.axes[0] = {step.axes[0].extent * step.bytes / bytes, {bytes, bytes, 0}};
  step.bytes = bytes;
}

// Some elements along the fastest axis.
void move_line(const MoveRows& step, MoveRows::Distances at, int64_t count) {
  const MoveRows::Distances strides = step.axes[0].strides;
  if (!step.puts && moves_spans(step) && step.range.holds(step.ids[at.id])) {
    std::memcpy(step.to + at.to, step.from + at.from + step.ids[at.id] * step.row_stride,
                static_cast<std::size_t>(count * step.bytes));
    return;
  }
  for (; count > 0; --count) {
    step.move(at);
    at = {at.from + strides.from, at.to + strides.to, at.id + strides.id};
  }
}

void run_step(const Target& target, MoveRows& step) {
  if (step.rank == 0) step.axes[step.rank++] = {1, {}};
  if (target.queue() != nullptr) widen(step);
  int64_t count = 1;
  for (int axis = 0; axis < step.rank; ++axis) count *= step.axes[axis].extent;
  if (target.queue() != nullptr || count == 0) return for_each(target, count, step);
  cpu::parallel_ranges(count, cpu::least_task_length(), [&](int64_t first, int64_t end) {
    const MoveRows own = step;  // which no store can alias
    const int64_t extent = own.axes[0].extent;
    for (int64_t length = extent - first % extent; first < end; first += length, length = extent)
      move_line(own, own.locate(first), min(length, end - first));
  });
}

}  // namespace

void take_rows(const Target& target, const InputView& x, int axis, const InputView& ids,
               const IdRange& range, const OutputView& out) {
  if (out.size() == 0) return;
  MoveRows step = moving(x.size() > 0 ? x.data() : nullptr, ids, out);
  step.range = range;
  step.row_stride = x.byte_strides()[axis];
  for (int i = out.rank() - 1; i >= 0; --i) {
    const bool is_of_ids = i >= axis && i < axis + ids.rank();
    add_axis(step, out.shape()[i],
             {is_of_ids ? 0 : x.byte_strides()[i < axis ? i : i + 1 - ids.rank()],
              out.byte_strides()[i], is_of_ids ? ids.byte_strides()[i - axis] : 0});
  }
  run_step(target, step);
}

void put_rows(const Target& target, const ArrayOrNumber& rows, const InputView& ids,
              const OutputView& out, const int64_t* skipped) {
  if (out.size() == 0 || ids.size() == 0) return;
  MoveRows step = moving(rows.is_number() ? nullptr : rows.view().data(), ids, out);
  if (rows.is_number()) convert_number(rows.view(), out.dtype(), step.constant);
  step.range = {out.shape()[0]};
  step.puts = true;
  step.row_stride = out.byte_strides()[0];
  step.skipped = skipped;
  Dims shape = out.shape();
  shape[0] = ids.size();
  const Dims strides = broadcast_to(rows.view(), shape).byte_strides();
  for (int i = out.rank() - 1; i > 0; --i)
    add_axis(step, shape[i], {strides[i], out.byte_strides()[i], 0});
  add_axis(step, shape[0], {strides[0], 0, ids.byte_strides()[0]});
  run_step(target, step);
}

}  // namespace monofold::detail
