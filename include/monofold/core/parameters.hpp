// How many arrays an operator may have, and the room for its run-time parameters.
#pragma once

#include <monofold/core/config.hpp>

namespace monofold::detail {

inline constexpr int kMaxInputs = 4;
inline constexpr int kMaxOutputs = 8;
inline constexpr int kMaxOperands = kMaxInputs + kMaxOutputs;

// Each of several fused operators has a multiple of this many bytes of the parameters.
inline constexpr int kMemberBytes = 8;

// An operator's bytes, which hold its run-time parameters.
struct alignas(8) Parameters {
  unsigned char bytes[kMaxOutputs * kMemberBytes];

  template <class Op>
  MONOFOLD_INLINE const Op& as() const {
    static_assert(sizeof(Op) <= sizeof(bytes) && alignof(Op) <= 8);
    return *reinterpret_cast<const Op*>(bytes);
  }

  // Where a GPU finds an input that is one number. The operator then has only the bytes before.
  MONOFOLD_INLINE static constexpr int constant_at(int input) { return 16 * (input + 1); }
};

}  // namespace monofold::detail
