// A shared library that holds one operator's loops. It is compiled while the program runs, and
// links to nothing of libmonofold: that hands over what the loops need of it.
#pragma once

#include <monofold/cpu/loops.hpp>

namespace monofold::detail::cpu {

using FindCopy = Copy (*)(DType from, DType to);
using OpenModule = void (*)(FindCopy find_copy, Loops* loops);

template <class Op>
constexpr Loops loops_if_usable() {
  if constexpr (is_usable<Op>()) return kLoopsOf<Op>;
  return {};
}

}  // namespace monofold::detail::cpu

// Defines the module's OpenModule function, in namespace monofold::detail::cpu.
#define MONOFOLD_MODULE(Op)                                                                   \
  static FindCopy lent_find_copy;                                                             \
  Copy find_copy(DType from, DType to) { return lent_find_copy(from, to); }                   \
  extern "C" [[gnu::visibility("default")]] void monofold_open(FindCopy find, Loops* loops) { \
    lent_find_copy = find;                                                                    \
    *loops = loops_if_usable<Op>();                                                           \
  }
