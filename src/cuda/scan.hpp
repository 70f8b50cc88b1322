// Plans and launches scans.
#pragma once

#include <monofold/plan/problem.hpp>

#include "cuda/queue.hpp"

namespace monofold::detail::gpu {

// A carry in device memory. Blocks read it while one writes the next, so there are two in turn.
class ScanCarry {
 public:
  ScanCarry(const Queue& queue, int bytes)
      : memory_(queue, {.plain_bytes = 2 * int64_t{bytes}}, Lease::Lasting{}), bytes_(bytes) {}

  // Calls launch(current, next), ordered after the chunk before.
  template <class Launcher>
  void advance(const Queue& queue, const Launcher& launch) {
    char* first = static_cast<char*>(memory_.scratch().plain);
    memory_.follow_last_use(queue);
    launch(first + current_, first + (bytes_ - current_));
    memory_.mark_use(queue);
    current_ = bytes_ - current_;
  }

 private:
  Lease memory_;
  int bytes_;
  int current_ = 0;
};

// In both, the problem has elements.
void scan(const Queue& queue, const OperatorSource& op, Problem problem);
void scan_chunk(const Queue& queue, const OperatorSource& op, const Problem& problem,
                ScanCarry& carry);

}  // namespace monofold::detail::gpu
