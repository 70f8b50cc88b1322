// The softmax of short rows, of columns, and of views with any strides. A block copies a tile of
// neighbouring sequences to shared memory in the input's order, and writes it in the output's. It
// folds the sequences in between, unless they are too long for a tile and a reduction has.
#pragma once

#include <monofold/core/tree.hpp>
#include <monofold/detail/device/copy_lines.cuh>
#include <monofold/detail/softmax/output.cuh>
#include <monofold/detail/softmax/tilings.hpp>

namespace monofold::detail::cuda {

// If `Short`, a sequence has at most kSoftmaxShortLength elements, and one thread folds it.
template <class Job, class Form, StatesFrom States, Walk Input, Walk Result, int Width, bool Nested,
          bool Short>
class SoftmaxTiles {
 public:
  using Arguments = KernelArguments<SoftmaxTilesTiling, Job::kOperands>;
  static constexpr int kMaxThreads = kSoftmaxTileThreads;
  static constexpr int kMinBlocks = 4;

  MONOFOLD_DEVICE static void run(const Arguments& call) {
    SoftmaxTiles tile(call);
    tile.start_loading();
    if constexpr (States == StatesFrom::scratch) tile.read_states();
    wait_for_copies();
    sync_block();
    if constexpr (States == StatesFrom::block) {
      if constexpr (Short) {
        tile.fold_short();
      } else {
        tile.fold_in_shares();
      }
    }
    tile.store();
  }

 private:
  using Op = typename Job::Op;
  using State = typename Job::State;
  using Output = SoftmaxOutput<Job, Form>;
  using Wide = typename Output::Wide;
  using Elements = Packet<typename Output::In, Width>;
  using Raw = typename Elements::Raw;
  static constexpr int kSize = sizeof(typename Output::In);
  // Sequences, and elements of each, in a packet.
  static constexpr int kAcross = Input == Walk::across ? Width : 1;
  static constexpr int kAlong = Width / kAcross;

  // In the tile.
  struct Place {
    int sequence;
    int element;
  };

  MONOFOLD_DEVICE explicit SoftmaxTiles(const Arguments& call)
      : call_(call), tiling_(call.tiling), layout_(call.arrays.layout) {
    // Blocks that run at the same time touch neighbouring memory.
    const auto block = static_cast<int>(block_index());
    int strip = block;
    if constexpr (States == StatesFrom::scratch) {
      const int strips = static_cast<int>(grid_size()) / tiling_.parts;
      const int part = Input == Walk::across ? block / strips : block % tiling_.parts;
      strip = Input == Walk::across ? block % strips : block / tiling_.parts;
      first_element_ = int64_t{part} * tiling_.length.value();
    }
    first_sequence_ = int64_t{strip} * tiling_.sequences.value();
    sequences_ = static_cast<int>(
        min<int64_t>(tiling_.sequences.value(), layout_.kept.count - first_sequence_));
    length_ = static_cast<int>(
        min<int64_t>(tiling_.length.value(), layout_.folded.count - first_element_));
    stage_ = table<char>(tiling_.stage_at);
  }

  template <class T>
  MONOFOLD_DEVICE static T* table(int at) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(dynamic_shared()) + at);
  }

  // Indexed by member first, so that neighbouring threads read neighbouring normalizers.
  MONOFOLD_DEVICE Normalizer<Wide>& normalizer(int packet, int member) const {
    return table<Normalizer<Wide>>(0)[member * tiling_.input_packets.value() + packet];
  }
  MONOFOLD_DEVICE void set_normalizer(uint32_t sequence, State sum) const {
    normalizer(static_cast<int>(sequence / kAcross), static_cast<int>(sequence % kAcross)) =
        Form::normalizer(sum);
  }

  // Where each packet of sequences starts in an array.
  MONOFOLD_DEVICE char*& start(int operand, uint32_t sequence) const {
    return table<char*>(tiling_.addresses_at)[sequence / kAcross * 2 + operand];
  }

  MONOFOLD_DEVICE char* in_array(int operand, Place place) const {
    const auto& strides = call_.arrays.operands[operand].folded_strides;
    return start(operand, place.sequence) +
           (Nested ? layout_.folded.offset(first_element_ + place.element, strides)
                   : static_cast<uint32_t>(place.element) * strides[0]);
  }

  MONOFOLD_DEVICE char* in_stage(Place place) const {
    return stage_ + (Input == Walk::across ? place.element * tiling_.pitch + place.sequence
                                           : place.sequence * tiling_.pitch + place.element) *
                        kSize;
  }

  // Each thread takes `Batch` packets at a time: visit(fetch(place), place), with the fetches
  // first.
  template <Walk Order, int Batch, class Fetch, class Visit>
  MONOFOLD_DEVICE void walk(const Divisor& packets, const Fetch& fetch, const Visit& visit) const {
    constexpr bool kIsAcross = Order == Walk::across;
    const int end = (kIsAcross ? length_ : sequences_) * packets.value();
    const int line_end = kIsAcross ? sequences_ : length_;
    const auto at = [&](int i, const auto& act) {
      const int line = i / packets;
      const int first = (i - line * packets.value()) * Width;
      if (i < end && first < line_end) act(kIsAcross ? Place{first, line} : Place{line, first});
    };
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < end; i += Batch * block_size()) {
      decltype(fetch(Place{})) fetched[Batch] = {};
      MONOFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        at(i + k * block_size(), [&](Place place) { fetched[k] = fetch(place); });
      }
      MONOFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        at(i + k * block_size(), [&](Place place) { visit(fetched[k], place); });
      }
    }
  }

  MONOFOLD_DEVICE void start_loading() {
    const Operand& input = call_.arrays.operands[0];
    if constexpr (Input == Walk::packed) {
      const char* from = input.data + first_sequence_ * input.kept_strides[0];
      start_copying_span(stage_, input, from, sequences_ * length_ * kSize);
      stage_ += misalignment(from);
    } else {
      find_starts();
      const auto source = [&](Place place) {
        return reinterpret_cast<const Raw*>(in_array(0, place));
      };
      const auto target = [&](Place place) { return reinterpret_cast<Raw*>(in_stage(place)); };
      // A copy of under four bytes goes through a register, and waits unless it is one of many.
      if constexpr (sizeof(Raw) >= 4) {
        walk<Input, 1>(tiling_.input_packets, source,
                       [&](const Raw* from, Place place) { start_copy(target(place), from); });
      } else {
        walk<Input, 8>(
            tiling_.input_packets, [&](Place place) { return load_cached(source(place)); },
            [&](Raw raw, Place place) { *target(place) = raw; });
      }
    }
  }

  MONOFOLD_DEVICE void find_starts() const {
    MONOFOLD_NO_UNROLL
    for (int i = thread_index() * kAcross; i < sequences_; i += block_size() * kAcross) {
      MONOFOLD_UNROLL
      for (int operand = 0; operand < Job::kOperands; ++operand) {
        const Operand& array = call_.arrays.operands[operand];
        start(operand, i) = array.sequence(layout_, first_sequence_ + i) +
                            (Nested ? 0 : first_element_ * array.folded_strides[0]);
      }
    }
    sync_block();
  }

  MONOFOLD_DEVICE void read_states() const {
    const State* states = static_cast<const State*>(call_.scratch.plain) + first_sequence_;
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < sequences_; i += block_size()) set_normalizer(i, states[i]);
  }

  // The fold of leaf(0, 0) to leaf(0, Run - 1), leaf(Run, 0) and so on: `count` in all.
  template <int Run, class Leaf>
  MONOFOLD_DEVICE static State fold_in_runs(int count, const Leaf& leaf) {
    const Op op{};
    const auto fold_one = [&](int run) {
      const auto member = [&](int i) { return leaf(run * Run, i); };
      if (count - run * Run >= Run) return fold_unrolled<Run>(op, Run, member);
      return fold_unrolled<Run - 1>(op, count - run * Run, member);
    };
    return fold_in_turn<kMaxStepHeight>(op, ceil_div(count, Run), fold_one);
  }

  // Element `later` from the place on, which is at the start of a packet.
  MONOFOLD_DEVICE State lift_at(Place place, int later) const {
    const int step = Input == Walk::across ? tiling_.pitch * kSize : kSize;
    const char* packet = in_stage(place) + later / kAlong * kAlong * step;
    return Op{}.lift(
        Output::widened(Packet<typename Output::In, kAlong>::from_shared(packet)[later % kAlong]));
  }

  MONOFOLD_DEVICE void fold_short() const {
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < sequences_; i += block_size()) {
      set_normalizer(i,
                     fold_unrolled<kSoftmaxShortLength>(Op{}, tiling_.length.value(),
                                                        [&](int k) { return lift_at({i, 0}, k); }));
    }
    sync_block();
  }

  // Neighbouring threads take the same share of neighbouring sequences.
  MONOFOLD_DEVICE void fold_in_shares() const {
    constexpr int kElementRun = kSize < 4 ? 16 : 8;
    constexpr int kTotalRun = 4;
    const int stride = tiling_.sequences.value();
    State* totals = table<State>(tiling_.totals_at);
    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < stride * tiling_.shares; i += block_size()) {
      const int sequence = i % tiling_.sequences;
      const int start = i / tiling_.sequences * tiling_.share;
      if (sequence >= sequences_) continue;
      const State total = fold_in_runs<kElementRun>(
          min(tiling_.share, length_ - start),
          [&](int first, int k) { return lift_at({sequence, start + first}, k); });
      if (tiling_.shares == 1) {
        set_normalizer(i, total);
      } else {
        totals[i] = total;
      }
    }
    sync_block();
    if (tiling_.shares == 1) return;

    MONOFOLD_NO_UNROLL
    for (int i = thread_index(); i < sequences_; i += block_size()) {
      set_normalizer(i, fold_in_runs<kTotalRun>(tiling_.shares, [&](int first, int k) {
                       return totals[(first + k) * stride + i];
                     }));
    }
    sync_block();
  }

  MONOFOLD_DEVICE void store() const {
    if constexpr (Result == Walk::packed) {
      const Operand& output = call_.arrays.operands[1];
      Output::store_span(output.data + first_sequence_ * output.kept_strides[0], stage_,
                         sequences_ * length_,
                         [&](int i) { return normalizer(i / tiling_.length, 0); });
    } else {
      walk<Result, 1>(
          tiling_.output_packets,
          [&](Place place) { return Elements::from_shared(in_stage(place)); },
          [&](const Elements& elements, Place place) {
            const auto packet = static_cast<int>(static_cast<uint32_t>(place.sequence) / kAcross);
            Output::template store_packet<Width>(in_array(1, place), elements, [&](int i) {
              return normalizer(packet, i % kAcross);
            });
          });
    }
  }

  const Arguments& call_;
  const SoftmaxTilesTiling& tiling_;
  const Layout& layout_;
  int64_t first_sequence_;
  int64_t first_element_ = 0;
  int sequences_;
  int length_;
  char* stage_;
};

}  // namespace monofold::detail::cuda
