// Where a sparse matrix has its entries: all that matrices with other values can share.
#pragma once

#include <atomic>

#include "segments/rows.hpp"
#include "segments/sort.hpp"
#include "sparse/cuda.hpp"

namespace monofold::detail {

// A vector, and what keeps it alive unless the caller or its own pattern does.
struct Held {
  InputView array;
  std::shared_ptr<const Storage> storage = {};

  void admit(const Target& target, std::string_view name) const {
    if (storage) storage->admit(target, name, "the matrix");
  }
};

struct PatternOptions {
  DType value_type;  // which the plan is best for
  bool validates;
  // What the indices count, for messages.
  const char* minor_axis = "columns";

  Storage::Life working_life() const { return Storage::for_working(validates); }
};

class SparsePattern {
 public:
  // The arrays' types and sizes have been checked. Those that are the caller's are copied.
  SparsePattern(const Target& target, Held given_indices, Held given_offsets, int64_t column_count,
                const PatternOptions& options);
  ~SparsePattern() { delete transposed_.load(); }
  SparsePattern(const SparsePattern&) = delete;
  SparsePattern& operator=(const SparsePattern&) = delete;

  // Of entries at (row[i], column[positions[i]]). If `positions` is null, each is i.
  static std::shared_ptr<SparsePattern> of_entries(const Target& target, const Keys& row,
                                                   const Keys& column, const InputView* positions,
                                                   const PatternOptions& options);

  // Its last order says where each of its entries is in this one. Built at the first call.
  std::shared_ptr<const SparsePattern> transposed(const Target& target, std::string_view name,
                                                  const PatternOptions& options) const;

  // Precedes any use by a call whose first array is `name`.
  void admit(const Target& target, std::string_view name) const;

  Held indices;
  Held offsets;
  const int64_t columns;
  Rows rows;
  gpu::NarrowIndices narrow;
  std::optional<gpu::StagedIndices> staged;
  // The caller's values are gathered by each of these in turn.
  std::vector<Held> orders;

 private:
  void narrow_on_gpu(const Target& target, DType value_type, Findings* findings);

  Storage storage_;
  std::optional<Storage> narrow_storage_;
  std::optional<Storage> staged_storage_;
  // Threads race to set it. A lock would stay taken in a child that is forked meanwhile.
  mutable std::atomic<const std::shared_ptr<const SparsePattern>*> transposed_ = nullptr;
};

}  // namespace monofold::detail
