// All of an operator's code for the CPU. It brings only inner loops: libmonofold cuts the work into
// tiles, moves their elements, and hands them to threads.
#pragma once

#include <monofold/detail/cpu/block_loops.hpp>
#include <monofold/detail/cpu/lane_loops.hpp>
#include <monofold/detail/cpu/run_loops.hpp>

namespace monofold::detail::cpu {

enum class Isa { baseline, avx2, avx512 };

struct Loops : BlockLoops {
  // By Isa. Where one is missing, a narrower one serves, or else the scalar loops.
  const Lanes* lanes[3];
  // They lift no first element in a way of its own.
  const RunLoops* runs;
  // If the vector loops give plain totals, elements, or states that may be wrong for special
  // values: makes its own states of those. Returns whether all are surely right.
  bool (*widen)(const void* totals, int count, void* states);
  bool takes_index;
  Record input;
  Record output;
};

// All that a loop calls is inlined into it, so no other code can come to use its instructions.
#define MONOFOLD_TARGET(Name, has_fma, ...)                \
  struct Name {                                            \
    static constexpr bool kHasFma = has_fma;               \
    template <auto Function, class Result, class... Given> \
    [[__VA_ARGS__]] static Result run(Given... given) {    \
      return Function(given...);                           \
    }                                                      \
  }
MONOFOLD_TARGET(ForBaseline, false, gnu::flatten);
#ifdef __x86_64__
MONOFOLD_TARGET(ForAvx2WithoutFma, false, gnu::flatten, gnu::target("avx2"));
MONOFOLD_TARGET(ForAvx2, true, gnu::flatten, gnu::target("avx2,fma"));
MONOFOLD_TARGET(ForAvx512, true, gnu::flatten,
                gnu::target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl"));
#endif
#undef MONOFOLD_TARGET

// The instruction sets to compile for. With FMA, a compiler fuses products unless it is told not
// to, so code whose options are a user's gets none.
enum class Targets { baseline, without_fma, all };

template <Operator Op, Targets Chosen>
constexpr Loops make_loops() {
  using Input = typename Op::Input;
  constexpr VectorForm kForm = vector_form_of<Op>();
  Loops loops = {
      BlockLoopsOf<Op>::kLoops,      {}, nullptr, nullptr, kTakesIndex<Op>, kRecordOf<Input>,
      kRecordOf<typename Op::Output>};
  // A plain form is quicker than runs, since it is vectorised.
  if constexpr (HasPlainRuns<Op> && kSame<typename PlainFormOf<Op, false>::Type, void>) {
    if constexpr (kForm.own_start) {
      loops.runs = &RunLoopsOf<typename Op::Base>::kLoops;
    } else {
      loops.runs = &RunLoopsOf<Op>::kLoops;
    }
  } else if constexpr (kFieldsOf<typename Op::State>.count > 0 &&
                       kForm.fold != VectorFold::logsumexp) {
    loops.lanes[0] = &kLanesOf<Op, ForBaseline>;
#ifdef __x86_64__
    if constexpr (Chosen == Targets::without_fma) {
      loops.lanes[1] = &kLanesOf<Op, ForAvx2WithoutFma>;
    } else if constexpr (Chosen == Targets::all) {
      loops.lanes[1] = &kLanesOf<Op, ForAvx2>;
      loops.lanes[2] = &kLanesOf<Op, ForAvx512>;
    }
#endif
  }
  if constexpr (IsRescued<Op> && kForm.fold != VectorFold::none) {
    loops.widen = [](const void* totals, int count, void* states) {
      int doubts = 0;
      for (int i = 0; i < count; ++i) {
        const auto total = static_cast<const typename Op::Plain::State*>(totals)[i];
        doubts += Op::is_in_range(total) ? 0 : 1;
        static_cast<typename Op::State*>(states)[i] = Op::from_plain(total);
      }
      return doubts == 0;
    };
  } else if constexpr (kForm.fold == VectorFold::nan_extreme) {
    // The loops take NaN as the worst number, and so cannot tell if a sequence has any other.
    loops.widen = [](const void* totals, int count, void* states) {
      constexpr Input kWorst = Op::Rank::kLargest ? lowest<Input>() : highest<Input>();
      int doubts = 0;
      for (int i = 0; i < count; ++i) {
        doubts += (static_cast<Input*>(states)[i] = static_cast<const Input*>(totals)[i]) == kWorst;
      }
      return doubts == 0;
    };
  } else if constexpr (kForm.fold == VectorFold::arg_best) {
    if constexpr (!Op::Rank::kNansFirst) {
      loops.widen = [](const void* totals, int count, void* states) {
        using State = typename Op::State;
        int doubts = 0;
        for (int i = 0; i < count; ++i) {
          const State total = static_cast<const State*>(totals)[i];
          static_cast<State*>(states)[i] = total;
          doubts += is_nan(total.best) ? 1 : 0;
        }
        return doubts == 0;
      };
    }
  } else if constexpr (kForm.gives_elements()) {
    loops.widen = [](const void* totals, int count, void* states) {
      for (int i = 0; i < count; ++i) {
        const auto element = from_bits<Input>(static_cast<const Bits<Input>*>(totals)[i]);
        static_cast<typename Op::State*>(states)[i] = Op{}.lift(element);
      }
      return true;
    };
  }
  return loops;
}

template <Operator Op, Targets Chosen>
inline constexpr Loops kLoopsOf = make_loops<Op, Chosen>();

}  // namespace monofold::detail::cpu
