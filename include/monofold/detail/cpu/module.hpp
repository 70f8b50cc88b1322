// A shared library that holds one operator's loops. It is compiled while the program runs, and
// links to nothing of libmonofold: that hands over what the loops need of it.
#pragma once

#include <monofold/detail/cpu/loops.hpp>

namespace monofold::detail::cpu {

struct Lent {
  decltype(&read_records) read = &read_records;
  decltype(&write_records) write = &write_records;
};
using OpenModule = void (*)(const Lent& lent, const Loops** loops);

template <class Op>
constexpr const Loops* loops_if_usable() {
  if constexpr (is_usable<Op>()) return &kLoopsOf<Op, Targets::all>;
  return nullptr;
}

}  // namespace monofold::detail::cpu

// Defines the module's OpenModule function, in namespace monofold::detail::cpu.
#define MONOFOLD_MODULE(Op)                                                                  \
  static Lent lent;                                                                          \
  const void* read_records(const Line& line, int64_t first, int count, const Record& record, \
                           void* buffer) {                                                   \
    return lent.read(line, first, count, record, buffer);                                    \
  }                                                                                          \
  void write_records(const Line& line, int64_t first, int count, const Record& record,       \
                     const void* records) {                                                  \
    lent.write(line, first, count, record, records);                                         \
  }                                                                                          \
  extern "C" [[gnu::visibility("default")]] void monofold_open(const Lent& given,            \
                                                               const Loops** loops) {        \
    lent = given;                                                                            \
    *loops = loops_if_usable<Op>();                                                          \
  }
