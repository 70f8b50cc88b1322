// The totals of the whole subtrees in a range of a batch of sequences, for one operator. They
// follow the work from one device to another, and from one stream to another.
#pragma once

#include <monofold/detail/plan/subtrees.hpp>

#include <memory>

#include "core/builtins.hpp"
#include "core/storage.hpp"
#include "runtime/cuda/event.hpp"

namespace monofold::detail {

class Summary {
 public:
  Summary(int64_t sequences, int state_bytes, int64_t begin)
      : sequences_(sequences), state_bytes_(state_bytes), range_{begin, begin} {}

  const Range& range() const { return range_; }
  int64_t sequences() const { return sequences_; }
  int state_bytes() const { return state_bytes_; }
  // Null in host memory.
  const gpu::Context* context() const { return memory_ ? memory_->context : nullptr; }

  // Moves the totals to the target, with room for so many more elements.
  void reserve(const Target& target, int64_t more);

  // If one of these throws, the range says how far it came.

  // In these two, the problem is the chunk that follows, along one axis. A scan's range starts at
  // 0, and an exclusive one is not in place.
  void append(const Target& target, const Binding& op, Problem problem);
  // Unless it `goes_on`, an exclusive scan leaves out the last element, which need not exist.
  void scan(const Target& target, const Binding& op, Problem problem, bool goes_on = true);

  // In these two, the problem's inputs are not read.
  void merge(const Target& target, const Binding& op, const Problem& problem, const Summary& later);
  void finish(const Target& target, const Binding& op, Problem problem);

  // A copy on the target, with room for a range of so many elements.
  Summary copy_to(const Target& target, int64_t length) const;

  // The totals in host memory: for each subtree in order, a state for each sequence.
  static int64_t packed_bytes(int64_t sequences, int state_bytes, const Range& range);
  int64_t packed_bytes() const { return packed_bytes(sequences_, state_bytes_, range_); }
  void pack(char* to) const;
  static Summary unpack(int64_t sequences, int state_bytes, const Range& range, const char* from);

  // A summary of some of the sequences, and back. This one is in host memory, and has room.
  Summary slice(int64_t first, int64_t count) const;
  void assign(int64_t first, const Summary& part);

 private:
  struct Memory {
    explicit Memory(const Target& target);

    Storage storage;
    const gpu::Context* context;
    std::optional<gpu::Event> last_use;
    api::Id last_stream = 0;
  };

  template <class Work>
  void use(const Target& target, const Work& work) const;
  void copy_totals(const Summary& from, int64_t from_first, int64_t first, int64_t count);
  char* totals(int height, int64_t position, int64_t first = 0) const {
    return table_.total(height, position, first, state_bytes_);
  }

  int64_t sequences_;
  int state_bytes_;
  Range range_;
  int heights_ = 0;  // that the table has room for
  SubtreeTable table_{};
  std::unique_ptr<Memory> memory_;
};

}  // namespace monofold::detail
