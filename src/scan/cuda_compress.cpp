#include "runtime/cuda/job.hpp"
#include "scan/compress.hpp"

namespace monofold::detail::gpu {

void compress(const Queue& queue, const Compaction& call) {
  constexpr const char* kItems[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t", "Bits128"};
  const int64_t tiles = max<int64_t>(ceil_div(call.condition.axes.count, kCompressTile), 1);
  const bool is_dense = call.condition.is_dense(1) && call.out_stride == call.bytes &&
                        (call.x.data == nullptr || call.x.is_dense(call.bytes));
  const KernelSource source("scan/compress", Tokens(), "Compress", kItems[floor_log2(call.bytes)],
                            call.x.data == nullptr, is_dense);
  // A slot has two words.
  const int64_t words = 1 + 2 * first_slot(floor_log2(tiles) / kScanDigitBits + 2, tiles);
  CompressArguments arguments{call, {}};
  queue.launch_with_scratch(queue.context().kernel(source),
                            {tiles, kCompressWarps * kWarpSize, 1, {.tagged_words = words}},
                            arguments);
}

}  // namespace monofold::detail::gpu
