// The loops of lanes.hpp for an operator, written for the compiler to vectorise.
#pragma once

#include <monofold/core/convert.hpp>
#include <monofold/core/tree.hpp>
#include <monofold/detail/cpu/lanes.hpp>
#include <monofold/detail/cpu/plain_form.hpp>

namespace monofold::detail::cpu {

// Unrolled in full, the loop would be vectorised less well or not at all. Once it is vectorised, it
// has at most four steps, and a short body is worth repeating.
template <bool IsShort, class Body>
inline void for_each_lane(const Body& body) {
#if defined(__clang__) || defined(__NVCC__)
#ifndef __NVCC__
#pragma clang loop unroll(disable)
#endif
  for (int lane = 0; lane < kPackLanes; ++lane) body(lane);
#else
  if constexpr (IsShort) {
#pragma GCC ivdep
#pragma GCC unroll 4
    for (int lane = 0; lane < kPackLanes; ++lane) body(lane);
  } else {
#pragma GCC ivdep
#pragma GCC unroll 1
    for (int lane = 0; lane < kPackLanes; ++lane) body(lane);
  }
#endif
}

// One pack's part of some lines, whose arrays hold the fields of a Record.
template <class Record>
class PackLines {
  static constexpr int kArrays = kFieldCount<Record>;

 public:
  // Calls visit(pack) for each pack of every `Step`-th line.
  template <int Step, class Visit>
  static void for_each(const LaneLines& given, const Visit& visit) {
    PackLines pack(given);
    const int lanes = given.lanes;
    for (int line = 0, lines = given.lines; line < lines; line += Step) {
      for (int lane = 0; lane < lanes; lane += kPackLanes) {
        pack.lane_ = min(lane, lanes - kPackLanes);
        pack.template prefetch<Step>();
        visit(pack);
      }
      for_each_index<kArrays>([&]<int I>(Index<I>) { pack.first_[I] += Step * pack.stride_[I]; });
      pack.number_ += Step * pack.line_step_;
    }
  }

  int64_t number(int line, int lane) const {
    return number_ + line * line_step_ + lane * lane_step_;
  }

  Record load(int line, int lane) const {
    Record record;
    for_each_index<kArrays>([&]<int I>(Index<I> i) {
      using T = Field<I, Record>;
      const char* from = at<I>(line) + lane * sizeof(T);
      if constexpr (kIsComplex<T>) {
        field(i, record) = {load_number<Real<T>>(from), load_number<Real<T>>(from + sizeof(T) / 2)};
      } else {
        field(i, record) = load_number<T>(from);
      }
    });
    return record;
  }

  void store(int lane, const Record& record) const {
    for_each_index<kArrays>([&]<int I>(Index<I> i) {
      using T = Field<I, Record>;
      char* to = at<I>(0) + lane * sizeof(T);
      const T result = convert_result<T>(field(i, record));
      if constexpr (kIsComplex<T>) {
        store_number(to, result.real);
        store_number(to + sizeof(T) / 2, result.imag);
      } else {
        store_number(to, result);
      }
    });
  }

 private:
  explicit PackLines(const LaneLines& lines)
      : number_(lines.number), lane_step_(lines.lane_step), line_step_(lines.line_step) {
    for_each_index<kArrays>([&]<int I>(Index<I>) {
      first_[I] = lines.arrays[I].first;
      stride_[I] = lines.arrays[I].stride;
      ahead_[I] = lines.arrays[I].ahead;
    });
  }

  template <class T>
  static T load_number(const char* from) {
    Bits<T> bits;
    std::memcpy(&bits, from, sizeof(bits));
    return from_bits<T>(bits);
  }

  template <class T>
  static void store_number(char* to, T number) {
    std::memcpy(to, &number, sizeof(number));
  }

  template <int I>
  char* at(int line) const {
    return first_[I] + line * stride_[I] + int64_t{lane_} * sizeof(Field<I, Record>);
  }

  template <int Lines>
  void prefetch() const {
    for_each_index<kArrays>([&]<int I>(Index<I>) {
      if (ahead_[I] == 0) return;
      for (int line = 0; line < Lines; ++line) {
        for (int i = 0; i < kPackLanes * int{sizeof(Field<I, Record>)}; i += 64) {
          const int64_t later = reinterpret_cast<int64_t>(at<I>(line)) + ahead_[I] + i;
          // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
          __builtin_prefetch(reinterpret_cast<const void*>(later), 0, 2);
        }
      }
    });
  }

  char* first_[kArrays];
  int64_t stride_[kArrays];
  int64_t ahead_[kArrays];
  int64_t number_;
  int lane_step_;
  int64_t line_step_;
  int lane_ = 0;
};

// A long combine hardly notices a mask, and so gets no second loop without one.
enum class Masking { never, sometimes, always };

// Op is an operator or a plain form.
template <class Op>
struct LaneKernels {
  using State = typename Op::State;
  static constexpr int kPackBytes = kPackLanes * sizeof(State);
  static constexpr bool kCounts = FinishesWithCount<Op> && !IsPlainForm<Op>;
  static constexpr bool kIsSmall = sizeof(State) <= 8;

  template <int Run>
  static void fold(const Parameters& bytes, const LaneLines& elements, char* states) {
    const Op op = bytes.as<Op>();
    PackLines<typename Op::Input>::template for_each<Run>(elements, [&](const auto& pack) {
      for_each_lane<kIsSmall && Run == 1>([&](int lane) {
        if constexpr (Run > 1 && LiftsPairs<Op>) {
          store_lane(states, lane, fold_unrolled<Run / 2>(op, Run / 2, [&](int i) {
                       return op.lift_pair(pack.load(2 * i, lane), pack.load(2 * i + 1, lane));
                     }));
        } else {
          store_lane(states, lane, fold_unrolled<Run>(op, Run, [&](int i) {
                       return lift(op, pack.load(i, lane), pack.number(i, lane));
                     }));
        }
      });
      states += kPackBytes;
    });
  }

  template <Masking Masked>
  static void take_in(const Parameters& bytes, const TakeIn& given) {
    const Op op = bytes.as<Op>();
    const TakeIn work = given;  // which no store can alias
    const auto sweep = [&]<int Masks>(Index<Masks>) {
      for (int group = 0; group < work.groups; ++group) {
        const char* first = work.siblings + group * work.group_bytes;
        const char* end = first + work.packs * kPackBytes;
        char* states = work.states + group * work.group_bytes;
        const char* siblings = first;
        for (int left = work.lines * work.packs; left > 0; --left, states += kPackBytes) {
          for_each_lane<kIsSmall && Masks == 0>([&](int lane) {
            store_lane(states, lane,
                       op.combine(load_lane<State>(siblings, lane), load_lane<State>(states, lane)),
                       Masks == 0 || (lane & work.lane_bit) == work.lane_bit);
          });
          siblings = siblings + kPackBytes == end ? first : siblings + kPackBytes;
        }
      }
    };
    if constexpr (Masked == Masking::sometimes) {
      work.lane_bit != 0 ? sweep(Index<1>{}) : sweep(Index<0>{});
    } else {
      sweep(Index<Masked == Masking::always>{});
    }
  }

  static void finish_lines(const Parameters& bytes, const char* states, const LaneLines& results) {
    const Op op = bytes.as<Op>();
    PackLines<typename Op::Output>::template for_each<1>(results, [&](const auto& pack) {
      const auto finish_pack = [&](const auto& count_of) {
        for_each_lane<kIsSmall && !kCounts>([&](int lane) {
          if constexpr (kCounts) {
            pack.store(lane, op.finish(load_lane<State>(states, lane), count_of(lane)));
          } else {
            pack.store(lane, op.finish(load_lane<State>(states, lane)));
          }
        });
      };
      // Before AVX-512, no vector instruction makes floats of different counts.
      if (kCounts && results.lane_step != 0) {
        finish_pack([&](int lane) { return pack.number(0, lane); });
      } else {
        finish_pack([count = pack.number(0, 0)](int /*lane*/) { return count; });
      }
      states += kPackBytes;
    });
  }

  // The rest are for plain forms.

  static bool widen(const char* totals, int packs, char* states) {
    int doubts = 0;
    for (; packs > 0; --packs, totals += kPackBytes) {
      for_each_lane<false>([&](int lane) {
        const auto total = load_lane<State>(totals, lane);
        doubts += Op::is_in_range(total) ? 0 : 1;
        store_lane(states, lane, Op::widen(total));
      });
      states += kPackLanes * sizeof(Op::widen(State{}));
    }
    return doubts == 0;
  }

  static void split(const char* states, int packs, int lane_bit, char* fractions,
                    int64_t* exponents) {
    using Wide = typename Op::Wide;
    for (; packs > 0; --packs, fractions += kPackBytes, exponents += kPackLanes) {
      for_each_lane<false>([&](int lane) {
        const auto state = load_lane<Wide>(states, lane);
        store_lane(fractions, lane, Op::fraction(state));
        exponents[lane] += Op::exponent(state) & -int64_t{(lane & lane_bit) == lane_bit};
      });
      states += kPackLanes * sizeof(Wide);
    }
  }

  static void finish_scaled(const char* states, const int64_t* exponents, double* room,
                            const LaneLines& results) {
    using Factors = Array<double, ScalingLoops::kFactors>;
    constexpr int kFactorBytes = kPackLanes * sizeof(Factors);
    char* const first = reinterpret_cast<char*>(room);
    char* end = first;
    for (int done = 0; done < results.lanes; done += kPackLanes, end += kFactorBytes) {
      for_each_lane<false>([&](int lane) {
        // Only the last factor can round a result that the others leave in range.
        const auto whole = static_cast<int>(clamp<int64_t>(exponents[done + lane], -3000, 3000));
        const int last = clamp(whole, -1000, 1000);
        const int two = clamp(whole, -2000, 2000);
        store_lane(end, lane,
                   Factors{two_to_the<double>(whole - two), two_to_the<double>(two - last),
                           two_to_the<double>(last)});
      });
    }
    const char* factors = first;
    PackLines<typename Op::Output>::template for_each<1>(results, [&](const auto& pack) {
      for_each_lane<false>([&](int lane) {
        const auto by = load_lane<Factors>(factors, lane);
        pack.store(lane, Op::finish(load_lane<State>(states, lane), by[0], by[1], by[2]));
      });
      states += kPackBytes;
      factors = factors + kFactorBytes == end ? first : factors + kFactorBytes;
    });
  }
};

template <class Op, class Input = typename Op::Input>
inline constexpr bool kTakesIndex =
    LiftsFrom<Op, Input, int64_t> || kLiftsFields<Op, Input, int64_t>;

// Target::run<f> is f, compiled for an instruction set.
template <Operator Op, class Target>
constexpr Lanes make_lanes() {
  using Own = LaneKernels<Op>;
  using State = typename Op::State;
  using Form = typename PlainFormOf<Op, Target::kHasFma>::Type;
  // Runs of larger states would cost more in code than they gain.
  constexpr bool kIsCheap = kSame<Form, void> && sizeof(State) <= 16;
  constexpr int kRun = !kIsCheap || kTakesIndex<Op> ? 1 : sizeof(State) > 8 ? 4 : 8;
  constexpr Masking kMasking = AnyOrder<Op> ? Masking::never
                               : kIsCheap   ? Masking::sometimes
                                            : Masking::always;
  Lanes lanes = {};
  lanes.own = {kFieldsOf<State>,
               kRun,
               &Target::template run<&Own::template fold<1>>,
               &Target::template run<&Own::template fold<kRun>>,
               &Target::template run<&Own::template take_in<kMasking>>,
               &Target::template run<&Own::finish_lines>};
  if constexpr (!kSame<Form, void>) {
    using Plain = LaneKernels<Form>;
    constexpr bool kScales = HasExponents<Form>;
    lanes.plain = {kFieldsOf<typename Form::State>,
                   8,
                   &Target::template run<&Plain::template fold<1>>,
                   &Target::template run<&Plain::template fold<8>>,
                   &Target::template run<&Plain::template take_in<Masking::never>>,
                   nullptr};
    lanes.plain_height = Form::kHeight;
    lanes.widen = &Target::template run<&Plain::widen>;
    if constexpr (kScales) {
      lanes.plain.finish = &Target::template run<&Plain::finish_lines>;
      lanes.scaling = {&Target::template run<&Plain::split>,
                       &Target::template run<&Plain::finish_scaled>};
    }
  }
  return lanes;
}

template <Operator Op, class Target>
inline constexpr Lanes kLanesOf = make_lanes<Op, Target>();

}  // namespace monofold::detail::cpu
