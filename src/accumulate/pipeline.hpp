// Takes pieces of arrays in host memory through a GPU. While it works on one, later ones are on
// their way to it and earlier ones on their way back.
#pragma once

#include <deque>
#include <vector>

#include "accumulate/cpu_pieces.hpp"
#include "core/storage.hpp"
#include "runtime/cuda/event.hpp"

namespace monofold::detail {

class Pipeline {
 public:
  static constexpr int kSlots = 4;
  // What a piece may take beyond its elements.
  static constexpr int kPaddingBytes = 256 * kMaxOperands;

  // A piece's arrays take at most `slot_bytes` in all.
  Pipeline(int ordinal, int64_t slot_bytes, int64_t pieces);
  // Waits for the GPU, which may still be using the caller's memory.
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // Where the work on pieces goes.
  const Target& target() const { return target_; }

  // Starts the next piece's inputs on their way, and then finds room for its outputs. Each gives
  // the array as the work will find it.
  void begin_piece();
  Operand load(const cpu::DensePiece& input);
  Operand make_room(const cpu::DensePiece& output);

  // Comes between those and the work, and after the work.
  void await_loads() const { loads_.precede(work().stream()); }
  void end_piece();

  // Waits until every output is in its place.
  void drain();

 private:
  struct Output {
    cpu::DensePiece piece;
    int64_t at;
    bool is_direct;
  };

  struct Slot {
    explicit Slot(const gpu::Context& context) : done(context.id) {}

    gpu::Event done;
    std::vector<Output> outputs;
  };

  // Holds the Staging for as long as the pipeline lives.
  struct Taken {
    explicit Taken(gpu::Context& context)
        : pool(context.staging), staging(*context.with_free_room([&] { return &pool.take(); })) {}
    ~Taken();
    Taken(const Taken&) = delete;
    Taken& operator=(const Taken&) = delete;

    gpu::StagingPool& pool;
    gpu::Staging& staging;
  };

  const gpu::Queue& work() const { return *target_.queue(); }
  Slot& slot() { return slots_[static_cast<std::size_t>(piece_ % kSlots)]; }
  int64_t place(const cpu::DensePiece& array);
  char* pinned(int64_t at) { return taken_.staging.pinned(bytes_) + at; }
  void deliver(Slot& slot);

  const gpu::Queue context_;  // keeps it current
  const gpu::OutsideCapture outside_;
  Taken taken_;
  const gpu::Queue loads_;
  const gpu::Queue stores_;
  const Target target_;
  const int64_t slot_bytes_;
  const int64_t bytes_;
  Storage storage_;
  char* const on_gpu_;
  std::deque<Slot> slots_;
  int64_t piece_ = -1;
  int64_t next_place_ = 0;
};

}  // namespace monofold::detail
