#include "accumulate/summary.hpp"

#include <algorithm>
#include <bit>

#include "accumulate/cpu.hpp"
#include "accumulate/cuda.hpp"
#include "core/fusion.hpp"
#include "core/message.hpp"
#include "scan/cpu.hpp"
#include "scan/cuda.hpp"

namespace monofold::detail {
namespace {

constexpr int kMaxHeights = 63;
constexpr int64_t kMaxTableBytes = int64_t{1} << 56;
// A table of up to this size has room for any range, and so never moves.
constexpr int64_t kSmallTableBytes = 1 << 16;

}  // namespace

Summary::Memory::Memory(const Target& target) : storage(target), context(target.context()) {
  if (context != nullptr) last_use.emplace(context->id);
}

// The table is on the target. The work is ordered after its last use, and before its next.
template <class Work>
void Summary::use(const Target& target, const Work& work) const {
  const gpu::Queue* queue = target.queue();
  if (queue == nullptr) return work();
  memory_->storage.admit(target, "the call", "the summary");
  if (const api::Id stream = queue->stream_id(); stream != memory_->last_stream) {
    memory_->last_use->precede(queue->stream());
    memory_->last_stream = stream;
  }
  work();
  memory_->last_use->record(queue->stream());
}

Summary Summary::copy_to(const Target& target, int64_t length) const {
  if (context() != nullptr && target.context() != nullptr && context() != target.context()) {
    return copy_to(Target(Cpu{}), range_.length()).copy_to(target, length);
  }
  Summary copy(sequences_, state_bytes_, range_.begin);
  if (sequences_ > kMaxTableBytes / (kMaxHeights * state_bytes_)) {
    throw OutOfMemory(join("the totals of ", sequences_, " sequences do not fit in memory"));
  }
  const int64_t row_bytes = sequences_ * state_bytes_;
  const bool is_small = row_bytes <= kSmallTableBytes / (2 * kMaxHeights);
  copy.range_ = range_;
  copy.heights_ = is_small ? kMaxHeights : floor_log2(length) + 1;
  copy.memory_ = std::make_unique<Memory>(target);
  const auto side = [&] {
    return static_cast<char*>(
        copy.memory_->storage.vector(target, DType::uint8, copy.heights_ * row_bytes).data());
  };
  // A range from 0 has no right children, but a GPU's scan needs their room.
  const bool has_rights = range_.begin != 0 || target.queue() != nullptr;
  copy.table_ = {side(), has_rights ? side() : nullptr, sequences_};
  if (range_.length() == 0 || sequences_ == 0) {
    // The memory's last owner may still be at work on this stream.
    copy.use(target, [] {});
    return copy;
  }

  const auto copy_on = [&](const gpu::Queue& queue) {
    range_.for_each_subtree([&](int height, int64_t position) {
      queue.copy(copy.totals(height, position), totals(height, position),
                 static_cast<std::size_t>(row_bytes));
    });
  };
  if (context() == nullptr && target.queue() == nullptr) {
    copy.copy_totals(*this, 0, 0, sequences_);
  } else if (context() == nullptr) {
    copy.use(target, [&] { copy_on(*target.queue()); });
    // The driver does not promise to have read pageable memory when it returns.
    target.queue()->wait();
  } else if (target.queue() != nullptr) {
    use(target, [&] { copy.use(target, [&] { copy_on(*target.queue()); }); });
  } else {
    const gpu::Queue queue(*context());
    const gpu::OutsideCapture outside;
    memory_->last_use->precede(queue.stream());
    copy_on(queue);
    queue.wait();
  }
  return copy;
}

void Summary::reserve(const Target& target, int64_t more) {
  const int64_t length = range_.length() + more;
  if (sequences_ == 0 || (memory_ && context() == target.context() && length >> heights_ == 0))
    return;
  *this = copy_to(target, length);
}

void Summary::append(const Target& target, const Binding& op, Problem problem) {
  if (problem.length() > 0 && sequences_ > 0) {
    problem.arrays.layout.first_index = range_.end;
    reserve(target, problem.length());
    use(target, [&] {
      target.queue() != nullptr
          ? gpu::append(*target.queue(), source_of(op), problem, table_, range_.begin)
          : cpu::append(problem, *op.typed().cpu, table_, range_.begin);
    });
  }
  range_.end += problem.length();
}

void Summary::scan(const Target& target, const Binding& op, Problem problem, bool goes_on) {
  const int64_t length = problem.length();
  if (length == 0 || sequences_ == 0) return append(target, op, problem);
  problem.arrays.layout.first_index = range_.end;
  reserve(target, length);
  if (problem.exclusive) {
    problem.exclusive = false;
    Problem shifted = problem.slice(0, length - 1);
    for (int i = problem.op.inputs; i < problem.operand_count(); ++i) {
      shifted.arrays.operands[i].data += shifted.arrays.operands[i].folded_strides[0];
    }
    finish(target, op, problem);
    scan(target, op, shifted);
    return append(target, op, problem.slice(length - 1, goes_on ? 1 : 0));
  }
  if (target.queue() == nullptr) {
    cpu::scan(problem, *op.typed().cpu, &table_);
    range_.end += length;
    return;
  }
  const gpu::OperatorSource source = source_of(op);
  use(target, [&] {
    while (problem.length() > 0) {
      const int64_t done = gpu::continue_scan(*target.queue(), source, problem, table_);
      range_.end += done;
      problem = problem.slice(done, problem.length() - done);
    }
  });
}

void Summary::merge(const Target& target, const Binding& op, const Problem& problem,
                    const Summary& later) {
  if (later.range_.length() > 0 && sequences_ > 0) {
    if (later.context() != target.context()) {
      return merge(target, op, problem, later.copy_to(target, later.range_.length()));
    }
    reserve(target, later.range_.length());
    const auto work = [&] {
      target.queue() != nullptr
          ? gpu::merge(*target.queue(), source_of(op), problem, table_, range_.begin, later.table_,
                       later.range_)
          : cpu::merge(problem, *op.typed().cpu, table_, range_.begin, later.table_, later.range_);
    };
    later.use(target, [&] { use(target, work); });
  }
  range_.end = later.range_.end;
}

void Summary::finish(const Target& target, const Binding& op, Problem problem) {
  if (sequences_ == 0) return;
  problem.arrays.layout.folded = {range_.end, 1, {range_.end}};
  reserve(target, 0);
  use(target, [&] {
    target.queue() != nullptr ? gpu::finish(*target.queue(), source_of(op), problem, table_)
                              : cpu::finish(problem, *op.typed().cpu, table_);
  });
}

int64_t Summary::packed_bytes(int64_t sequences, int state_bytes, const Range& range) {
  const auto [lefts, rights] = range.heights();
  return (std::popcount(lefts) + std::popcount(rights)) * sequences * state_bytes;
}

void Summary::pack(char* to) const {
  if (sequences_ == 0) return;
  if (context() != nullptr) return copy_to(Target(Cpu{}), range_.length()).pack(to);
  range_.for_each_subtree([&](int height, int64_t position) {
    to = std::copy_n(totals(height, position), sequences_ * state_bytes_, to);
  });
}

Summary Summary::unpack(int64_t sequences, int state_bytes, const Range& range, const char* from) {
  Summary summary(sequences, state_bytes, range.begin);
  if (range.length() > 0) summary.reserve(Target(Cpu{}), range.length());
  summary.range_ = range;
  range.for_each_subtree([&](int height, int64_t position) {
    std::copy_n(from, sequences * state_bytes, summary.totals(height, position));
    from += sequences * state_bytes;
  });
  return summary;
}

Summary Summary::slice(int64_t first, int64_t count) const {
  Summary part(count, state_bytes_, range_.begin);
  part.reserve(Target(Cpu{}), range_.length());
  part.range_ = range_;
  part.copy_totals(*this, first, 0, count);
  return part;
}

void Summary::assign(int64_t first, const Summary& part) {
  range_ = part.range_;
  copy_totals(part.copy_to(Target(Cpu{}), range_.length()), 0, first, part.sequences_);
}

void Summary::copy_totals(const Summary& from, int64_t from_first, int64_t first, int64_t count) {
  range_.for_each_subtree([&](int height, int64_t position) {
    std::copy_n(from.totals(height, position, from_first), count * state_bytes_,
                totals(height, position, first));
  });
}

}  // namespace monofold::detail
