#include "cuda/sparse.hpp"

namespace monofold::detail::gpu {

PreparedCsr::PreparedCsr(const Queue& queue, const Csr& matrix) : matrix_(matrix) {
  Context& context = queue.context();
  Lease memory(queue, {.plain_bytes = sizeof(CsrFindings)});
  auto* findings = static_cast<CsrFindings*>(memory.scratch().plain);
  const auto run = [&](const char* kernel, DType type, int64_t threads) {
    const PrepareArguments arguments{matrix.arrays, pieces(), findings};
    queue.launch(context.kernel({"prepare_csr", Tokens(), kernel, type}),
                 {ceil_div(threads, kPrepareThreads), kPrepareThreads, 1, {}}, &arguments);
    memory.mark_use(queue);
  };

  queue.clear(findings, sizeof(CsrFindings));
  memory.mark_use(queue);
  constexpr int64_t kThreadsPerMultiprocessor = 2048;
  run("CheckOffsets", matrix.offset_type,
      min(matrix.arrays.rows + 1, kThreadsPerMultiprocessor * context.facts.multiprocessors));
  queue.copy_to_host(&findings_, findings, sizeof(CsrFindings));
  if (findings_.bad_offset != 0) return;

  plan_ = plan_spmv(matrix.arrays, static_cast<int64_t>(findings_.longest_row),
                    size_of(matrix.value_type), tuning());
  const int64_t count = plan_.pieces.count();
  cuts_.emplace(context, (count + 1) * int64_t{sizeof(Cut)});
  narrow_columns_.emplace(context, count * int64_t{sizeof(int64_t)} +
                                       matrix.arrays.entries * int64_t{sizeof(uint16_t)});
  run("CutPieces", matrix.offset_type, count + 1);
  run("CheckColumns", matrix.column_type, count * kWarpSize);
  queue.copy_to_host(&findings_, findings, sizeof(CsrFindings));
  // With few narrow pieces, the memory buys little.
  if (static_cast<int64_t>(findings_.narrow_pieces) * 4 < count) narrow_columns_.reset();
}

GpuPieces PreparedCsr::pieces() const {
  GpuPieces pieces{plan_.pieces, cuts_ ? cuts_->as<Cut>() : nullptr, nullptr, nullptr};
  if (narrow_columns_) {
    pieces.lowest_columns = narrow_columns_->as<int64_t>();
    pieces.distances = reinterpret_cast<uint16_t*>(pieces.lowest_columns + plan_.launch.blocks);
  }
  return pieces;
}

void PreparedCsr::multiply(const Queue& queue, const ProductVectors& vectors) const {
  const KernelSource source("spmv", Tokens(), "Spmv", matrix_.value_type, matrix_.column_type,
                            matrix_.offset_type, plan_.launch.threads, plan_.items,
                            plan_.resident_blocks);
  SpmvArguments arguments{matrix_.arrays, pieces(), vectors, {}};
  queue.launch_with_scratch(queue.context().kernel(source), plan_.launch, arguments);
}

}  // namespace monofold::detail::gpu
