// A warp's part of a tile in shared memory. It is loaded and stored striped, for coalescing.
// In between it is blocked: each lane owns `Runs` runs of `Run` consecutive elements.
#pragma once

#include <monofold/detail/device/packet.cuh>
#include <monofold/detail/device/warp.cuh>

namespace monofold::detail::cuda {

template <class Job, int Run, int Runs>
class ScanStage {
 public:
  using Operands = Arrays<Job::kOperands>;
  static constexpr int kLaneLength = Run * Runs;
  static constexpr int kLength = kWarpSize * kLaneLength;

  MONOFOLD_DEVICE void clear() {
    for (Vector& vector : vectors_[lane_index()]) vector = {};
    sync_warp();
  }

  // Element 0 of the stage is element `first` of the row, which has `count`. Either end of the
  // stage may lie outside it.
  MONOFOLD_DEVICE void start_loading(const Operands& arrays, int64_t row, int64_t first,
                                     int64_t count) {
    for_each_index<Job::kInputs>([&]<int I>(Index<I>) {
      if constexpr (!Job::template is_constant<I>()) {
        transfer<I>(arrays, row, first, count,
                    [](auto* staged, const auto* global) { start_copy(staged, global); });
      }
    });
  }

  MONOFOLD_DEVICE void store(const Operands& arrays, int64_t row, int64_t first, int64_t count) {
    for_each_index<Job::kOutputs>([&]<int Output>(Index<Output>) {
      transfer<Job::kInputs + Output>(arrays, row, first, count,
                                      []<class T>(const T* staged, T* global) {
                                        if constexpr (kSame<T, Vector>) {
                                          store_once(global, *staged);
                                        } else {
                                          *global = *staged;
                                        }
                                      });
    });
  }

  MONOFOLD_DEVICE Array<typename Job::Input, Run> read_run(const Parameters& parameters, int run) {
    Array<typename Job::Input, Run> inputs;
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      inputs[k] = Job::input([&]<int I>(Index<I>) {
        if constexpr (Job::template is_constant<I>()) {
          return Job::template constant<I>(parameters);
        } else {
          constexpr int kPacket = min(Run, kVectorBytes / size<I>());
          using Part = Packet<typename Job::template Stored<I>, kPacket>;
          return Part::from_shared(address<I>(lane_index(), run, k - k % kPacket))[k % kPacket];
        }
      });
    }
    return inputs;
  }

  // Overwrites the run's inputs with result(0) to result(Run - 1).
  template <class Result>
  MONOFOLD_DEVICE void write_run(int run, const Result& result) {
    Vector packed[bytes<Job::kInputs, Job::kOperands>() / kVectorBytes] = {};
    MONOFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      Job::output(result(k), [&]<int I, class T>(Index<I>, T value) {
        const int at = start<I>() + k * size<I>();
        pack(packed[at / kVectorBytes].words, at % kVectorBytes / size<I>(), value);
      });
    }
    auto* cell = reinterpret_cast<Vector*>(address<Job::kInputs>(lane_index(), run, 0));
    MONOFOLD_UNROLL
    for (const Vector& vector : packed) *cell++ = vector;
  }

 private:
  template <int I>
  MONOFOLD_DEVICE static constexpr int size() {
    return Job::template is_constant<I>() ? 0 : sizeof(typename Job::template Stored<I>);
  }

  // What a run of each of the operands [First, End) takes.
  template <int First, int End>
  MONOFOLD_DEVICE static constexpr int bytes() {
    if constexpr (First == End) {
      return 0;
    } else {
      return round_up(Run * size<First>(), kVectorBytes) + bytes<First + 1, End>();
    }
  }

  // A run has one cell: its inputs lie there one after the other, and later its outputs.
  template <int I>
  MONOFOLD_DEVICE static constexpr int start() {
    return bytes<(I < Job::kInputs ? 0 : Job::kInputs), I>();
  }
  static constexpr int kCellBytes =
      max(bytes<0, Job::kInputs>(), bytes<Job::kInputs, Job::kOperands>());
  // An odd pitch between lanes avoids bank conflicts.
  static constexpr int kLaneVectors = Runs * kCellBytes / kVectorBytes | 1;

  template <int I>
  MONOFOLD_DEVICE char* address(int lane, int run, int k) {
    return reinterpret_cast<char*>(vectors_[lane]) + run * kCellBytes + start<I>() + k * size<I>();
  }

  // Element `turn * 32 * Width + lane * Width` of the stage. Splitting it so leaves a constant
  // offset for each turn.
  template <int I, int Width>
  MONOFOLD_DEVICE char* striped(int turn) {
    const auto locate = [](uint32_t element) {
      return element / kLaneLength * kLaneVectors * kVectorBytes +
             element / Run % Runs * kCellBytes + element % Run * size<I>();
    };
    return address<I>(0, 0, 0) + locate(lane_index() * Width) + locate(turn * kWarpSize * Width);
  }

  // Calls move(staged, global) for vectors if it can, and else for elements.
  template <int I, class Move>
  MONOFOLD_DEVICE void transfer(const Operands& arrays, int64_t row, int64_t first, int64_t count,
                                const Move& move) {
    using Element = Bits<typename Job::template Stored<I>>;
    constexpr int kWidth = kVectorBytes / size<I>();
    const int64_t stride = arrays.operands[I].folded_strides[0];
    char* global = arrays.operands[I].sequence(arrays.layout, row) + first * stride;
    const auto move_all = [&]<class Unit, int Width>(Unit* units, Index<Width>, int step) {
      units += lane_index() * step;
      MONOFOLD_UNROLL
      for (int turn = 0; turn < kLaneLength / Width; ++turn) {
        move(reinterpret_cast<Unit*>(striped<I, Width>(turn)), units + turn * kWarpSize * step);
      }
    };

    if (first >= 0 && first + kLength <= count) [[likely]] {
      if (kWidth <= Run && stride == size<I>() && misalignment(global) == 0) {
        return move_all(reinterpret_cast<Vector*>(global), Index<kWidth>{}, 1);
      }
      if (stride == size<I>()) return move_all(reinterpret_cast<Element*>(global), Index<1>{}, 1);
    }
    const auto begin = static_cast<int>(clamp<int64_t>(-first, 0, kLength)) - lane_index();
    const auto end = static_cast<int>(clamp<int64_t>(count - first, 0, kLength)) - lane_index();
    if (first >= count) return;
    global += lane_index() * stride;
    MONOFOLD_UNROLL
    for (int turn = 0; turn < kLaneLength; ++turn, global = advanced(global, kWarpSize * stride)) {
      if (turn * kWarpSize >= begin && turn * kWarpSize < end) {
        move(reinterpret_cast<Element*>(striped<I, 1>(turn)), reinterpret_cast<Element*>(global));
      }
    }
  }

  Vector vectors_[kWarpSize][kLaneVectors];
};

}  // namespace monofold::detail::cuda
