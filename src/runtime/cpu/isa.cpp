#include "runtime/cpu/isa.hpp"

#include <monofold/device.hpp>
#include <monofold/error.hpp>

#include <atomic>
#include <cstdlib>

#include "core/message.hpp"

namespace monofold {
namespace detail::cpu {
namespace {

struct InstructionSet {
  std::string_view name;
  Isa isa;
  const monofold_simd::Table* loops;
  const monofold_simd::Moves* moves;
  bool (*is_present)();
};

#ifdef MONOFOLD_WIDE_VECTORS
// These test for what cmake/simd.cmake turns on, except F16C, which came before AVX2 and which
// older compilers cannot ask for. They also check that the system saves the registers.
bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

// The widest first.
constexpr InstructionSet kIsas[] = {
#ifdef MONOFOLD_WIDE_VECTORS
    {"avx512", Isa::avx512, &monofold_simd::kAvx512, &monofold_simd::kAvx2Moves, &has_avx512},
    {"avx2", Isa::avx2, &monofold_simd::kAvx2, &monofold_simd::kAvx2Moves, &has_avx2},
#endif
    {"baseline", Isa::baseline, &monofold_simd::kBaseline, &monofold_simd::kBaselineMoves,
     [] { return true; }},
};

const InstructionSet* find_isa(std::string_view argument, std::string_view name) {
  std::string names;
  for (const InstructionSet& isa : kIsas) {
    if (!isa.is_present()) continue;
    if (isa.name == name) return &isa;
    names += join(names.empty() ? "" : ", ", isa.name);
  }
  throw ValueError(
      join(argument, " must be one that this processor has (", names, "), but is '", name, "'"));
}

const InstructionSet* default_isa() {
  if (const char* setting = std::getenv("MONOFOLD_CPU_ISA"); setting != nullptr && *setting != 0) {
    return find_isa("MONOFOLD_CPU_ISA", setting);
  }
  const InstructionSet* widest = kIsas;
  while (!widest->is_present()) ++widest;
  return widest;
}

std::atomic<const InstructionSet*> chosen_isa = nullptr;

const InstructionSet& current_isa() {
  const InstructionSet* isa = chosen_isa;
  if (isa == nullptr) chosen_isa.compare_exchange_strong(isa, default_isa());
  return *chosen_isa;
}

}  // namespace

const monofold_simd::Table& vector_loops() { return *current_isa().loops; }

const monofold_simd::Moves& moves() { return *current_isa().moves; }

Isa isa_in_use() { return current_isa().isa; }

const Lanes* lanes_of(const Loops& loops) {
  int isa = static_cast<int>(current_isa().isa);
  while (isa > 0 && loops.lanes[isa] == nullptr) --isa;
  return loops.lanes[isa];
}

}  // namespace detail::cpu

std::string_view get_cpu_isa() { return detail::cpu::current_isa().name; }

void set_cpu_isa(std::string_view name) {
  detail::cpu::chosen_isa = detail::cpu::find_isa("the instruction set", name);
}

}  // namespace monofold
