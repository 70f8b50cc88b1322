#include "machine/fibre.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

// A switch pushes the callee-saved registers, swaps stack pointers and pops them. A new fibre's
// stack holds such a frame, which returns into monofold_enter_fibre, where backtraces end.
extern "C" void monofold_enter_fibre();

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl monofold_switch_stacks, monofold_enter_fibre
  .hidden monofold_switch_stacks, monofold_enter_fibre
  .p2align 4
monofold_switch_stacks:
  push %rbp; push %r15; push %r14; push %r13; push %r12; push %rbx
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %rbx; pop %r12; pop %r13; pop %r14; pop %r15; pop %rbp
  ret
monofold_enter_fibre:
  .cfi_startproc
  .cfi_undefined rip
  call *%rbx
  ud2
  .cfi_endproc
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl monofold_switch_stacks, monofold_enter_fibre
  .hidden monofold_switch_stacks, monofold_enter_fibre
  .p2align 4
monofold_switch_stacks:
  stp x19, x20, [sp, #-160]!
  stp x21, x22, [sp, #16];  stp x23, x24, [sp, #32];  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64];  stp d8, d9, [sp, #80];    stp d10, d11, [sp, #96]
  stp d12, d13, [sp, #112]; stp d14, d15, [sp, #128]; stp x29, x30, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x21, x22, [sp, #16];  ldp x23, x24, [sp, #32];  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64];  ldp d8, d9, [sp, #80];    ldp d10, d11, [sp, #96]
  ldp d12, d13, [sp, #112]; ldp d14, d15, [sp, #128]; ldp x29, x30, [sp, #144]
  ldp x19, x20, [sp], #160
  ret
monofold_enter_fibre:
  .cfi_startproc
  .cfi_undefined x30
  blr x19
  brk #0
  .cfi_endproc
  .popsection
)");
#else
#error "The emulator switches fibres on x86-64 and AArch64 only"
#endif

namespace monofold::emulator {
namespace {

struct InitialFrame {
  void (*entry)();  // rbx or x19
#if defined(__x86_64__)
  void* other_registers[5];
#else
  void* other_registers[18];
#endif
  void (*return_address)();
};

// Kernels need little, but the sanitizer writes its reports on the same stack.
constexpr std::size_t kStackBytes = std::size_t{256} << 10U;

// Stacks that began at the same page offset would compete for the same cache sets.
constexpr std::size_t kStaggerBytes = std::size_t{5} * 64;

}  // namespace

Fibre::Fibre(std::byte* stack_top, void (*entry)())
    : stack_pointer_(new (stack_top - sizeof(InitialFrame))
                         InitialFrame{entry, {}, monofold_enter_fibre}) {}

Stacks::Stacks(int count)
    : bytes_(count * kStackBytes),
      base_(static_cast<std::byte*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (base_ == MAP_FAILED) throw std::bad_alloc();
  for (int i = 0; i < count; ++i) {
    if (mprotect(base_ + i * kStackBytes, getpagesize(), PROT_NONE) != 0) {
      munmap(base_, bytes_);
      throw std::bad_alloc();
    }
  }
}

Stacks::~Stacks() { munmap(base_, bytes_); }

std::byte* Stacks::top(int index) const {
  return base_ + (index + 1) * kStackBytes - index * kStaggerBytes;
}

}  // namespace monofold::emulator
