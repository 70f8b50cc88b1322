// A CSR matrix on a GPU: checked, cut into pieces, and with its indices narrowed where they can be.
#pragma once

#include <monofold/plan/spmv_plan.hpp>

#include <optional>

#include "csr.hpp"
#include "cuda/queue.hpp"

namespace monofold::detail::gpu {

class PreparedCsr {
 public:
  // Waits for the stream.
  PreparedCsr(const Queue& queue, const Csr& matrix);

  const CsrFindings& findings() const { return findings_; }

  // The findings name nothing bad.
  void multiply(const Queue& queue, const ProductVectors& vectors) const;

 private:
  GpuPieces pieces() const;

  Csr matrix_;
  CsrFindings findings_{};
  SpmvPlan plan_;
  std::optional<DeviceMemory> cuts_;
  // Each piece's lowest column, and then each entry's distance from it.
  std::optional<DeviceMemory> narrow_columns_;
};

}  // namespace monofold::detail::gpu
