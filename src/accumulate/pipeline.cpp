#include "accumulate/pipeline.hpp"

#include <utility>

namespace monofold::detail {
namespace {

// Where the array lies, if the GPU can copy it from there at full speed. Otherwise null.
char* direct_address(const cpu::DensePiece& array) {
  char* address = array.in_place();
  return address != nullptr && gpu::is_pinned(address, address + array.bytes()) ? address : nullptr;
}

}  // namespace

Pipeline::Taken::~Taken() {
  try {
    pool.give_back(staging);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the context has failed, as the call will say
  }
}

Pipeline::Pipeline(int ordinal, int64_t slot_bytes, int64_t pieces)
    : context_(Cuda{.ordinal = ordinal}),
      taken_(context_.context()),
      loads_(Cuda{taken_.staging.loads}),
      stores_(Cuda{taken_.staging.stores}),
      target_(Cuda{taken_.staging.work}),
      slot_bytes_(round_up(slot_bytes, 256)),
      bytes_(slot_bytes_ * min<int64_t>(pieces, kSlots)),
      storage_(target_),
      on_gpu_(static_cast<char*>(storage_.vector(target_, DType::uint8, bytes_).data())) {
  for (int i = 0; i < kSlots; ++i) slots_.emplace_back(context_.context());
  // The memory is ready for work on that stream alone.
  work().precede(loads_.stream());
}

Pipeline::~Pipeline() {
  for (const gpu::Queue* queue : {&loads_, &work(), &stores_}) {
    try {
      queue->wait();
    } catch (...) {  // NOLINT(bugprone-empty-catch): work that has failed is over too
    }
  }
}

void Pipeline::begin_piece() {
  ++piece_;
  next_place_ = piece_ % kSlots * slot_bytes_;
  deliver(slot());
}

int64_t Pipeline::place(const cpu::DensePiece& array) {
  return std::exchange(next_place_, next_place_ + round_up(array.bytes(), 128));
}

Operand Pipeline::load(const cpu::DensePiece& input) {
  const int64_t at = place(input);
  const char* from = direct_address(input);
  if (from == nullptr) {
    input.gather(pinned(at));
    from = pinned(at);
  }
  loads_.copy(on_gpu_ + at, from, static_cast<std::size_t>(input.bytes()));
  return input.at(on_gpu_ + at);
}

Operand Pipeline::make_room(const cpu::DensePiece& output) {
  const int64_t at = place(output);
  slot().outputs.push_back({output, at, direct_address(output) != nullptr});
  return output.at(on_gpu_ + at);
}

void Pipeline::end_piece() {
  work().precede(stores_.stream());
  for (const auto& [piece, at, is_direct] : slot().outputs) {
    stores_.copy(is_direct ? piece.in_place() : pinned(at), on_gpu_ + at,
                 static_cast<std::size_t>(piece.bytes()));
  }
  slot().done.record(stores_.stream());
}

void Pipeline::deliver(Slot& slot) {
  slot.done.wait();
  for (const auto& [piece, at, is_direct] : slot.outputs) {
    if (!is_direct) piece.scatter(pinned(at));
  }
  slot.outputs.clear();
}

void Pipeline::drain() {
  for (int i = 0; i < kSlots; ++i) begin_piece();
}

}  // namespace monofold::detail
