// Work that is kept for replay.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "driver/entry.hpp"

namespace monofold::emulator {

// The values of CUgraphNodeType.
enum class WorkType : std::uint8_t { kKernel = 0, kCopy = 1, kMemset = 2 };

struct Work {
  WorkType type;
  std::function<void()> run;
};

struct GraphState {
  std::vector<Work> nodes;  // In the order of capture, which respects every dependency.
  std::vector<std::shared_ptr<void>> user_objects;
};

// A user's destructor may take the user's locks. So whoever removes a graph keeps it alive until
// the driver's lock is released.
inline auto& graphs() { return global<Handles<Graph, GraphState>>(); }

}  // namespace monofold::emulator
