// A thread's share of a row, as rowwise/program.hpp describes a Row.
//
// With RowHome::grid, each launch runs the program from its start. Earlier folds are looked up, one
// is made, and whatever follows is skipped. The first launch with no fold to make does the map.
#pragma once

#include <monofold/detail/rowwise/butterfly.cuh>
#include <monofold/detail/rowwise/column_sums.cuh>

namespace monofold::detail::cuda {

template <class Shape>
class RowShare {
  using Program = typename Shape::Program;
  using T = typename Program::Number;
  using Reads = typename Shape::Reads;
  static constexpr int kArrays = Program::kArrays;
  static constexpr int kInputs = kArrays + Program::kWeights;
  static constexpr int kOutput = kFieldCount<Reads> - 1;
  static constexpr int kWidth = Shape::kWidth;
  static constexpr int kPackets = Shape::kPackets;
  static constexpr int kLanes = Shape::kLanes;
  static constexpr bool kIsHeld = Shape::kHome == RowHome::registers;
  static constexpr bool kInPasses = Shape::kHome == RowHome::grid;
  // A row's length is then a multiple of the width.
  static constexpr bool kIsWhole = Field<kOutput, Reads>::kAccess == Access::aligned;
  using Out = typename Field<kOutput, Reads>::Stored;

 public:
  // Threads past the last row take it again, since barriers and shuffles need them.
  MONOFOLD_DEVICE RowShare(const typename Shape::Arguments& call, const RowPlace<Shape>& place,
                           const ColumnSums<Shape>* sums)
      : call_(call), place_(place), sums_(sums) {
    const int rows = Program::kSums > 0 ? call.tiling.summed_rows : 1;
    const int64_t index = place.row * rows;
    const auto left = static_cast<int>(clamp<int64_t>(layout().kept.count - index, 0, rows));
    rows_ = Program::kSums > 0 ? in_register(left) : index < layout().kept.count;
    index_ = min(index, layout().kept.count - 1);
    MONOFOLD_UNROLL
    for (int i = 0; i <= kArrays; ++i) starts_[i] = start_of(i < kArrays ? i : kOutput);
  }

  MONOFOLD_DEVICE void run() {
    if constexpr (kIsHeld) load(held_, place_.first);
    if constexpr (Program::kSums > 0) prefetch_next();
    Program::run(*this, call_.arrays.parameters.template as<RowParameters>());
  }

  MONOFOLD_DEVICE void run_and_sum() {
    MONOFOLD_NO_UNROLL
    for (; row_ < call_.tiling.summed_rows; advance()) run();
    sums_->store(place_, rows_);
  }

  MONOFOLD_DEVICE int64_t length() const { return layout().folded.count; }

  template <int Input, class To>
  MONOFOLD_DEVICE To scalar() const {
    using Read = Field<Input, Reads>;
    const char* start = Input == 0 ? starts_[0] : start_of(Input);
    const auto stored = Packet<typename Read::Stored, 1>{
        *reinterpret_cast<const Bits<typename Read::Stored>*>(start)};
    return convert<To>(convert<typename Read::Cast>(stored[0]));
  }

  MONOFOLD_DEVICE T first() const {
    if constexpr (kInPasses) {
      // Another block's map may have overwritten it.
      if (pass() > 0) return slot<T>(Program::kFolds);
      if (is_leader() && place_.part == 0) slot<T>(Program::kFolds) = scalar<0, T>();
    }
    return scalar<0, T>();
  }

  template <class Value>
  MONOFOLD_DEVICE void save(const Value& value) const {
    static_assert(sizeof(Value) <= kSavedRowBytes);
    if (call_.tiling.saved != nullptr && is_leader() && place_.part == 0 && maps_now())
      static_cast<Value*>(call_.tiling.saved)[index_] = value;
  }

  template <class Value>
  MONOFOLD_DEVICE Value saved() const {
    return static_cast<const Value*>(call_.tiling.saved)[index_];
  }

  // Every warp of a block that has barriers has the same rows.
  MONOFOLD_DEVICE bool any(bool condition) const {
    return (!kInPasses || folds_ <= pass()) && ballot(condition) != 0;
  }

  template <class Op, class Leaf>
  MONOFOLD_DEVICE auto fold(Op /*op*/, const Leaf& leaf) {
    using Fold = LaneFold<Op, kLeafInputs<Program, Op, Leaf>, kLanes>;
    using State = typename Fold::All::State;
    if constexpr (kInPasses) {
      const int number = folds_++;
      if (number > pass()) return Fold::All::padding();
      if (number + 1 < pass()) return slot<State>(number);
      const bool is_ours = number == pass();
      const State total = of_workers<Fold>(is_ours ? fold_own<Fold>(leaf) : fold_parts<Fold>());
      if (is_leader() && is_ours) slot<State>(part_slot(number, place_.part)) = total;
      if (is_leader() && !is_ours && place_.part == 0) slot<State>(number) = total;
      return total;
    } else {
      return of_workers<Fold>(fold_own<Fold>(leaf));
    }
  }

  template <class Function>
  MONOFOLD_DEVICE void map(const Function& function, int64_t marked = -1) {
    if constexpr (kIsHeld) {
      map_chunk(held_, place_.first, function, marked);
    } else if (maps_now()) {
      MONOFOLD_NO_UNROLL
      for (int i = 0; i < own_chunks(); ++i) {
        Chunk chunk;
        load(chunk, first_of(i));
        map_chunk(chunk, first_of(i), function, marked);
      }
    }
  }

 private:
  template <int Input>
  using LoadOf = PacketLoad < Field<Input, Reads>,
        kWidth, !kIsHeld || Input >= kArrays, kIsWhole || Input<kArrays>;
  template <int Input>
  using PacketsOf = Array<RowPacket<Field<Input, Reads>, kWidth>, kPackets>;
  using Chunk = Tuple<PacketsOf<0>, PacketsOf<kArrays - 1>>;

  MONOFOLD_DEVICE const Layout& layout() const { return call_.arrays.layout; }
  MONOFOLD_DEVICE bool is_idle() const { return row_ >= rows_; }
  MONOFOLD_DEVICE int pass() const { return call_.tiling.pass; }
  MONOFOLD_DEVICE bool maps_now() const { return !kInPasses || folds_ == pass(); }

  MONOFOLD_DEVICE bool is_leader() const {
    return !is_idle() && place_.worker == 0 && place_.lane == 0;
  }

  MONOFOLD_DEVICE char* start_of(int operand) const {
    const Operand& array = call_.arrays.operands[operand];
    if (Shape::kIsMatrix) return array.data + index_ * array.kept_strides[0];
    return array.sequence(layout(), index_);
  }

  MONOFOLD_DEVICE void advance() {
    if (++row_ >= rows_) return;
    ++index_;
    MONOFOLD_UNROLL
    for (int i = 0; i <= kArrays; ++i) {
      const int operand = i < kArrays ? i : kOutput;
      const int64_t stride = call_.arrays.operands[operand].kept_strides[0];
      starts_[i] = Shape::kIsMatrix ? starts_[i] + stride : start_of(operand);
    }
  }

  // Each fold's total and the first element, and then the parts' totals of two folds in turn.
  template <class Value>
  MONOFOLD_DEVICE Value& slot(int number) const {
    return *reinterpret_cast<Value*>(static_cast<char*>(call_.scratch.plain) +
                                     (number * layout().kept.count + index_) * kRowSlotBytes);
  }

  MONOFOLD_DEVICE int part_slot(int fold, int part) const {
    return Program::kFolds + 1 + 2 * part + fold % 2;
  }

  MONOFOLD_DEVICE int64_t first_of(int chunk) const {
    return place_.first + int64_t{chunk} * Shape::kChunk;
  }

  MONOFOLD_DEVICE int own_chunks() const {
    const int64_t left = ceil_div(length() - place_.first, Shape::kChunk);
    return static_cast<int>(clamp<int64_t>(left, 0, call_.tiling.chunks));
  }

  // Of a chunk.
  MONOFOLD_DEVICE int count_from(int64_t first) const {
    if (kIsHeld || Shape::kIsFull) return place_.count;
    return static_cast<int>(clamp<int64_t>(length() - first, 0, Shape::kChunk));
  }

  MONOFOLD_DEVICE int place_of(int packet) const {
    return (packet * kLanes + place_.lane) * kWidth;
  }

  MONOFOLD_DEVICE int count_of(int64_t first, int packet) const {
    return Shape::kIsFull ? kWidth : clamp(count_from(first) - place_of(packet), 0, kWidth);
  }

  // Calls visit(packet, count). Of a row that ends inside a packet, only the last chunk has gaps.
  template <class Visit>
  MONOFOLD_DEVICE void for_each_packet(int64_t first, const Visit& visit) const {
    if (!kIsWhole && kLanes == kWarpSize && count_from(first) == Shape::kChunk) {
      MONOFOLD_UNROLL
      for (int p = 0; p < kPackets; ++p) visit(p, kWidth);
    } else {
      MONOFOLD_UNROLL
      for (int p = 0; p < kPackets; ++p) visit(p, count_of(first, p));
    }
  }

  template <int Number>
  MONOFOLD_DEVICE int64_t offset_of(int64_t first, int packet) const {
    using Read = Field<Number, Reads>;
    const auto& strides = call_.arrays.operands[Number].folded_strides;
    if (Shape::kNested) return layout().folded.offset(first + place_of(packet), strides);
    const bool is_dense = kWidth > 1 && Read::kAccess != Access::strided;
    const int64_t stride = is_dense ? sizeof(typename Read::Stored) : strides[0];
    return (first + place_of(0)) * stride + packet * (kLanes * kWidth) * stride;
  }

  template <int Input>
  MONOFOLD_DEVICE void start(LoadOf<Input>& load, const char* row, int64_t first, int packet,
                             int count) const {
    load.start(layout(), call_.arrays.operands[Input], row + offset_of<Input>(first, packet),
               count);
  }

  MONOFOLD_DEVICE void load(Chunk& chunk, int64_t first) const {
    Tuple<Array<LoadOf<0>, kPackets>, Array<LoadOf<kArrays - 1>, kPackets>> loads;
    for_each_index<kArrays>([&]<int I>(Index<I> i) {
      if constexpr (Field<I, Reads>::kAccess == Access::shifted && !Shape::kNested) {
        // Only an array's first and last rows need each load checked.
        constexpr int kSize = sizeof(typename Field<I, Reads>::Stored);
        const Operand& array = call_.arrays.operands[I];
        const char* from = starts_[I] + first * kSize;
        const int shift = misalignment(from);
        if (from - shift >= array.lowest &&
            from + (count_from(first) + kWidth) * kSize + kVectorBytes <= array.end) [[likely]] {
          return for_each_packet(first, [&](int p, int count) MONOFOLD_INLINED {
            field(i, loads)[p].start_inside(from + place_of(p) * kSize, shift, count);
          });
        }
      }
      MONOFOLD_UNROLL
      for (int p = 0; p < kPackets; ++p)
        start<I>(field(i, loads)[p], starts_[I], first, p, count_of(first, p));
    });
    for_each_index<kArrays>([&](auto i) {
      MONOFOLD_UNROLL
      for (int p = 0; p < kPackets; ++p) field(i, chunk)[p] = field(i, loads)[p].packet();
    });
  }

  // This thread's part of a matrix's next row.
  MONOFOLD_DEVICE void prefetch_next() const {
    if (!Shape::kIsMatrix || kWidth == 1 || row_ + 1 >= rows_) return;
    for_each_index<kArrays>([&]<int I>(Index<I>) {
      const char* row = starts_[I] + call_.arrays.operands[I].kept_strides[0];
      MONOFOLD_UNROLL
      for (int p = 0; p < kPackets; ++p) {
        if (Field<I, Reads>::kAccess <= Access::shifted && count_of(place_.first, p) > 0)
          prefetch(row + offset_of<I>(place_.first, p));
      }
    });
  }

  // Weights come from the cache each time, which spares the registers.
  MONOFOLD_DEVICE Array<RowElements<Program>, kWidth> elements_of(const Chunk& chunk, int64_t first,
                                                                  int packet, int count) const {
    Array<RowElements<Program>, kWidth> elements;
    for_each_index<kInputs>([&]<int I>(Index<I> i) {
      const auto take = [&](const auto& from) {
        MONOFOLD_UNROLL
        for (int k = 0; k < kWidth; ++k) elements[k][I] = convert<T>(from[k]);
      };
      if constexpr (I < kArrays) {
        take(kIsHeld ? field(i, chunk)[packet].anew() : field(i, chunk)[packet]);
      } else if constexpr (Field<I, Reads>::kAccess == Access::constant) {
        MONOFOLD_UNROLL
        for (int k = 0; k < kWidth; ++k) elements[k][I] = Program::missing_weight(I - kArrays);
      } else {
        LoadOf<I> weights;
        start<I>(weights, call_.arrays.operands[I].data, first, packet, count);
        take(weights.packet());
      }
    });
    return elements;
  }

  template <class Fold, class Leaf>
  MONOFOLD_DEVICE typename Fold::State fold_chunk(const Chunk& chunk, int64_t first,
                                                  const Leaf& leaf) const {
    using All = typename Fold::All;
    Array<typename All::State, kPackets> states;
    for_each_packet(first, [&](int p, int count) MONOFOLD_INLINED {
      const auto elements = elements_of(chunk, first, p, count);
      const auto lift = [&](int k) { return All{}.lift(leaf(elements[k])); };
      states[p] = All::padding();
      if (count == kWidth) {
        states[p] = fold_unrolled<kWidth>(All{}, kWidth, lift);
      } else if constexpr (!kIsWhole) {
        if (count > 0) [[unlikely]]
          states[p] = fold_unrolled<kWidth - 1>(All{}, count, lift);
      }
    });
    return Fold::of_packets(states);
  }

  template <class Fold, class Leaf>
  MONOFOLD_DEVICE typename Fold::State fold_own(const Leaf& leaf) const {
    if constexpr (kIsHeld) {
      return fold_chunk<Fold>(held_, place_.first, leaf);
    } else {
      if (own_chunks() == 0) return Fold::Own::padding();
      return fold_in_turn<kMaxStepHeight + 8, 1>(typename Fold::Own{}, own_chunks(), [&](int i) {
        Chunk chunk;
        load(chunk, first_of(i));
        return fold_chunk<Fold>(chunk, first_of(i), leaf);
      });
    }
  }

  // This worker's share of the totals that the previous launch has left.
  template <class Fold>
  MONOFOLD_DEVICE typename Fold::State fold_parts() const {
    const int parts = call_.tiling.parts.value();
    const int each = ceil_pow2(ceil_div(parts, call_.tiling.workers * kLanes));
    const int first = (place_.worker * kLanes + place_.lane) * each;
    using All = typename Fold::All;
    auto state = All::padding();
    if (first < parts) {
      state = fold_in_turn<kMaxStepHeight, 1>(All{}, min(each, parts - first), [&](int i) {
        return slot<typename All::State>(part_slot(pass() - 1, first + i));
      });
    }
    return Fold::of_packets(array_of(state));
  }

  template <class Fold>
  MONOFOLD_DEVICE typename Fold::All::State of_workers(typename Fold::State own) {
    if constexpr (kLanes == 1 || kLanes == kWarpSize)
      own = totals_.template fold<Fold>(own, call_.tiling.workers);
    return Fold::gather(own);
  }

  template <class Function>
  MONOFOLD_DEVICE void map_chunk(const Chunk& chunk, int64_t first, const Function& function,
                                 int64_t marked) {
    constexpr bool kIsShifted = Field<kOutput, Reads>::kAccess == Access::shifted;
    constexpr int kStageBytes = Shape::kChunk * sizeof(Out) + kVectorBytes;
    const auto mark = static_cast<int>(clamp<int64_t>(marked - first, -1, Shape::kChunk));
    char* to = starts_[kArrays];
    char* stage = reinterpret_cast<char*>(dynamic_shared()) + thread_index() / kLanes * kStageBytes;
    if constexpr (kIsShifted) sync_warp();
    for_each_packet(first, [&](int p, int count) MONOFOLD_INLINED {
      const auto elements = elements_of(chunk, first, p, count);
      Array<T, kWidth> results;
      typename ColumnSums<Shape>::Terms terms;
      const auto map_packet = [&](int marked_place) {
        MONOFOLD_UNROLL
        for (int k = 0; k < kWidth; ++k) {
          const auto mapped = function(elements[k], k == marked_place);
          results[k] = mapped[0];
          MONOFOLD_UNROLL
          for (int sum = 0; sum < Program::kSums; ++sum) terms[sum * kWidth + k] = mapped[1 + sum];
        }
      };
      const bool has_mark = marked >= 0 && static_cast<unsigned>(mark - place_of(p)) < kWidth;
      has_mark ? map_packet(mark - place_of(p)) : map_packet(-1);
      const auto packet = ResultPacket<Out, kWidth>::of(results);
      if constexpr (kIsShifted && Program::kWrites) {
        packet.store(stage + place_of(p) * sizeof(Out));
      } else if constexpr (Program::kWrites) {
        if (!is_idle() && count > 0) packet.store(to + offset_of<kOutput>(first, p));
      }
      if (Program::kSums > 0 && !is_idle()) sums_->add(row_, p, terms);
    });
    if constexpr (kIsShifted && Program::kWrites) {
      sync_warp();
      store_shifted<Out, kLanes, Shape::kChunk>(to + first * sizeof(Out), stage,
                                                is_idle() ? 0 : count_from(first), place_.lane);
    }
  }

  const typename Shape::Arguments& call_;
  const RowPlace<Shape>& place_;
  const ColumnSums<Shape>* sums_;
  WorkerTotals<kLanes, Shape::kMostThreads / kWarpSize> totals_;
  // Of those that are summed.
  int row_ = 0;
  int rows_;
  int64_t index_;
  int folds_ = 0;
  char* starts_[kArrays + 1];  // the last is the output's
  Chunk held_;
};

}  // namespace monofold::detail::cuda
