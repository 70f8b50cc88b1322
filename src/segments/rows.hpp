// Rows of any lengths, as a device's kernels take them: segments, or a sparse matrix's. The plan is
// a copy, so a later change to the caller's offsets cannot send a kernel out of bounds.
#pragma once

#include <monofold/detail/segments/tilings.hpp>

#include "core/steps.hpp"
#include "segments/cpu_row_blocks.hpp"

namespace monofold::detail {

// So many entries and rows together keep a GPU's count of partitions in 31 bits.
inline constexpr int64_t kMaxEntries = int64_t{1} << 38;

// Precedes any work that grows with these numbers.
void check_row_limit(int64_t entries, int64_t rows);

struct Rows {
  int64_t count = 0;
  int64_t entries = 0;
  cpu::Rows on_cpu{};
  CutRows on_gpu{};

  // For findings that name nothing bad.
  void learn(const Findings& findings) {
    on_cpu.has_long_rows = on_gpu.may_have_long_rows = findings.has_long_rows != 0;
    on_gpu.is_complete = true;
  }
};

struct RowSource {
  InputView offsets;
  int64_t entries;
  // False if `entries` is only what the last offset says.
  bool is_validated = false;  // so that the plan is dropped if an offset is bad
  bool entries_are_given = true;
  bool may_end_early = false;  // and so leave the last entries in no row
};

// Never waits. If an offset is bad, a validated plan must not be used, and any other has no work.
// Only a GPU needs the mirror image, which follows the plan of the rows themselves.
Rows plan_rows(const Target& target, Storage& storage, const RowSource& source, Findings* findings,
               bool mirrored = false);

// Throws if the findings name a bad offset. `total` says how many entries there are.
void report_bad_offset(const Target& target, const Findings& findings, std::string_view name,
                       const RowSource& source, std::string_view total);

}  // namespace monofold::detail
