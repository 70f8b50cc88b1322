// Brings the states that an earlier format version saved to today's layouts.
#pragma once

#include <string>

#include "core/builtins.hpp"

namespace monofold::detail {

// For each subtree in order, a state for each sequence.
struct SavedStates {
  std::string bytes;
  int state_bytes;
  int64_t sequences;
  int64_t length;  // of each sequence
  // Whether today's formulas might have given other states, so that a result that goes on from
  // these might differ from one call's.
  bool may_differ = false;
};

// States whose size is not that of version 1 stay as they are.
void migrate_from_version_1(Op op, DType elements, std::optional<DType> chosen,
                            SavedStates& states);

// An Operator of expressions had a state of int32 where it now has one of int64.
std::string widened_integers(std::string_view states);

}  // namespace monofold::detail
