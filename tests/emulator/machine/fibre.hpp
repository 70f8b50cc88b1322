// Fibres that switch with a few instructions and no system call. The address sanitizer needs no
// word of a switch, because neither kernels nor the driver have their stacks instrumented.
#pragma once

#include <cstddef>

extern "C" void monofold_switch_stacks(void** save, void* resume);

namespace monofold::emulator {

// A suspended flow of control.
class Fibre {
 public:
  Fibre() = default;

  // One that will begin in `entry`, which must not return.
  Fibre(std::byte* stack_top, void (*entry)());

  // Suspends the caller into this object.
  void switch_to(const Fibre& next) {
    monofold_switch_stacks(&stack_pointer_, next.stack_pointer_);
  }

 private:
  void* stack_pointer_ = nullptr;
};

// Stacks, each with a guard page under it.
class Stacks {
 public:
  explicit Stacks(int count);
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks();

  [[nodiscard]] std::byte* top(int index) const;

 private:
  std::size_t bytes_;
  std::byte* base_;
};

}  // namespace monofold::emulator
