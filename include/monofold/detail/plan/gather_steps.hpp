// The steps, as in index_steps.hpp, that plan a gather in two passes.
//
// The first pass holds a *panel* of x in shared memory, and copies out the element of each entry
// whose column lies there. These copies are *staged* by panel, and then by entry. So a tile finds
// its own in one *run* for each panel. Its *slots* count through those runs, and the second pass
// puts each slot's element in its entry's place.
#pragma once

#include <monofold/detail/plan/index_steps.hpp>

namespace monofold::detail {

inline constexpr int kSlotGroup = 32;
inline constexpr int kStartsRun = 1 << 15;

struct GatherPlan {
  int panels;
  int panel_width;
  int groups;  // of slots, in each tile
  // Where each panel's staged elements start, and each one's column within its panel.
  uint32_t* panel_starts;
  uint16_t* columns;
  // For each slot, which lies where an entry would: its place in the tile, and kStartsRun.
  uint16_t* places;
  // For each group, how many runs start before it. Empty ones do not count.
  uint16_t* earlier_runs;
  // For each run, of `panels` in each tile: from a slot's number to its staged element, modulo
  // 2^32.
  uint32_t* distances;
};

struct FindPanels {
  static constexpr const char* kName = "FindPanels";

  const uint32_t* indices;
  uint32_t width;
  uint16_t* panels;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t entry, Raise /*raise*/) const {
    panels[entry] = static_cast<uint16_t>(indices[entry] / width);
  }
};

// What the other steps share. They run in the order in which they stand here.
struct GatherPlanning {
  GatherPlan plan;
  const uint32_t* indices;
  const uint32_t* entries;  // of the staged elements
  const Cut* cuts;
  int partitions;
  int span;
  // For each tile and panel: the run's first staged element, and its first slot. The former has one
  // more tile.
  uint32_t* firsts;
  uint16_t* slots;

  MONOFOLD_INLINE int64_t first_entry(int64_t tile) const {
    return cuts[min<int64_t>(tile * span, partitions)].entry;
  }
  MONOFOLD_INLINE uint32_t length_of(int64_t run) const {
    return firsts[run + plan.panels] - firsts[run];
  }
};

struct ListColumns : GatherPlanning {
  static constexpr const char* kName = "ListColumns";

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    plan.columns[i] =
        static_cast<uint16_t>(indices[entries[i]] % static_cast<uint32_t>(plan.panel_width));
  }
};

struct FindRuns : GatherPlanning {
  static constexpr const char* kName = "FindRuns";

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t run, Raise /*raise*/) const {
    const int64_t entry = first_entry(run / plan.panels);
    uint32_t low = plan.panel_starts[run % plan.panels];
    for (uint32_t high = plan.panel_starts[run % plan.panels + 1]; low < high;) {
      const uint32_t middle = low + (high - low) / 2;
      if (entries[middle] < entry) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    firsts[run] = low;
  }
};

struct NumberRuns : GatherPlanning {
  static constexpr const char* kName = "NumberRuns";

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t tile, Raise /*raise*/) const {
    uint16_t* earlier_runs = plan.earlier_runs + tile * plan.groups;
    uint32_t slot = 0;
    uint32_t group = 0;
    int count = 0;
    for (int64_t run = tile * plan.panels; run < (tile + 1) * plan.panels; ++run) {
      slots[run] = static_cast<uint16_t>(slot);
      if (length_of(run) == 0) continue;
      while (group * kSlotGroup <= slot) earlier_runs[group++] = static_cast<uint16_t>(count);
      plan.distances[tile * plan.panels + count++] = firsts[run] - slot;
      slot += length_of(run);
    }
    while (group * kSlotGroup < slot) earlier_runs[group++] = static_cast<uint16_t>(count);
  }
};

struct ListPlaces : GatherPlanning {
  static constexpr const char* kName = "ListPlaces";
  // So many steps share a run.
  static constexpr int kShares = 8;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t step, Raise /*raise*/) const {
    const int64_t run = step / kShares;
    const int64_t start = first_entry(run / plan.panels);
    for (auto i = static_cast<uint32_t>(step % kShares); i < length_of(run); i += kShares) {
      plan.places[start + slots[run] + i] =
          static_cast<uint16_t>((entries[firsts[run] + i] - start) | (i == 0 ? kStartsRun : 0));
    }
  }
};

}  // namespace monofold::detail
