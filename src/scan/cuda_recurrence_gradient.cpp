#include "runtime/cuda/job.hpp"
#include "scan/recurrence_gradient.hpp"

namespace monofold::detail::gpu {

void recurrence_gradient(const Queue& queue, const RecurrenceGradientCall& call, DType type) {
  constexpr int kSectorLanes = 8;
  const int64_t sequences = call.layout.kept.count;
  const int runs = max(ceil_pow2(ceil_div(call.length(), kGradientRun)), kRunsCarriedAtOnce);
  const bool in_rows =
      runs >= kWarpSize && std::abs(call.operands[call.kOfB].folded_strides[0]) == size_of(type);
  const int threads = in_rows ? 128 : 256;
  // Few sequences get more threads each.
  const int64_t wanted = floor_pow2(max<int64_t>(sequences / queue.facts().multiprocessors, 1));
  const int64_t least = in_rows ? 1 : min<int64_t>(ceil_pow2(sequences), kSectorLanes);
  const int64_t most = in_rows ? threads / kWarpSize : kWarpSize;
  const int64_t abreast = max<int64_t>(clamp(wanted, least, most), threads / runs);
  const int64_t tiles = ceil_div(call.length() * abreast, int64_t{threads} * kGradientRun);
  const KernelSource source("scan/recurrence_gradient", Tokens(), "RecurrenceGradient", type,
                            threads, in_rows);
  RecurrenceGradientArguments arguments{call, floor_log2(abreast), {}};
  const ScratchSize scratch{.plain_bytes = (tiles - 1) * sequences * int64_t{sizeof(double)}};
  queue.launch_with_scratch(queue.context().kernel(source),
                            {ceil_div(sequences, abreast), threads, 1, scratch}, arguments);
}

}  // namespace monofold::detail::gpu
