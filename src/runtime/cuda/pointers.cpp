#include "runtime/cuda/pointers.hpp"

#include <monofold/error.hpp>

#include "core/checks.hpp"
#include "core/message.hpp"
#include "runtime/cuda/queue.hpp"

namespace monofold::detail::gpu {
namespace {

// All zeros for memory that the driver does not know.
struct PointerFacts {
  unsigned memory_type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  api::Address range_start = 0;
  std::size_t range_size = 0;

  api::Result query(const api::Driver& functions, const void* pointer) {
    int attributes[] = {api::kPointerMemoryType, api::kPointerIsManaged, api::kPointerDeviceOrdinal,
                        api::kPointerRangeStart, api::kPointerRangeSize};
    void* results[] = {&memory_type, &managed, &ordinal, &range_start, &range_size};
    return functions.cuPointerGetAttributes(std::size(attributes), attributes, results,
                                            to_address(pointer));
  }

  bool is_gpu_only() const { return memory_type == api::kMemoryTypeDevice && managed == 0; }
};

PointerFacts look_up(const void* pointer) {
  PointerFacts facts;
  check(facts.query(driver(), pointer), "cuPointerGetAttributes");
  return facts;
}

}  // namespace

void check_on_gpu(const Queue& queue, std::string_view name, const InputView& array) {
  check_aligned(name, array);
  const Context& context = queue.context();
  const PointerFacts facts = look_up(array.lowest());
  if (facts.is_gpu_only() && facts.ordinal != context.ordinal) {
    throw ValueError(
        join(name, " is on GPU ", facts.ordinal, ", but the call is for GPU ", context.ordinal));
  }
  if (facts.memory_type == 0) {
    // Memory that a graph allocates does not exist until the graph runs.
    if (context.reaches_host_memory || queue.capture().graph != nullptr) return;
    throw ValueError(join(name, " is in host memory that GPU ", context.ordinal, " cannot reach"));
  }
  // An array may span several mappings, so only an end that is in none is certainly wrong.
  if (to_address(array.end()) > facts.range_start + facts.range_size &&
      look_up(array.end() - 1).memory_type == 0) {
    throw ValueError(
        join(name, " of shape ", array.shape(), " runs past the end of its allocation"));
  }
}

bool is_pinned(const char* lowest, const char* end) {
  const PointerFacts facts = look_up(lowest);
  return facts.memory_type == api::kMemoryTypeHost &&
         to_address(end) <= facts.range_start + facts.range_size;
}

void check_on_host(const api::Driver& functions, std::string_view name, const InputView& array) {
  PointerFacts facts;
  // The query fails if the process has not initialised CUDA, and then it has no GPU memory.
  if (facts.query(functions, array.lowest()) == api::kSuccess && facts.is_gpu_only()) {
    throw ValueError(join(name, " is on GPU ", facts.ordinal, ", but the call is for the CPU"));
  }
}

}  // namespace monofold::detail::gpu
