// The rows of a strip in shared memory, moved in whole vectors whatever their alignment.
#pragma once

#include <monofold/detail/device/copy_lines.cuh>
#include <monofold/detail/scan/tilings.hpp>

namespace monofold::detail::cuda {

class StagedLines {
 public:
  // `count` lines of `bytes`, from `first` on.
  MONOFOLD_DEVICE StagedLines(const ScanStageLayout& layout, char* first, int64_t stride, int count,
                              int bytes)
      : layout_(&layout), first_(first), stride_(stride), count_(count), bytes_(bytes) {}

  // The address of the first element in the stage.
  MONOFOLD_DEVICE int anchor() const {
    return first_shared_line() + layout_->at + misalignment(first_);
  }

  template <class T>
  MONOFOLD_DEVICE T* at(int address) const {
    return in_shared<T>(address);
  }

  // The block calls these two.
  MONOFOLD_DEVICE void start_loading(const Operand& array) const {
    const char* last = first_ + (count_ - 1) * stride_;
    const bool inside = align_down(min<const char*>(first_, last)) >= array.lowest &&
                        max<const char*>(first_, last) + bytes_ + kVectorBytes <= array.end;
    const auto copy_all = [&](const auto& copy) {
      for_my_vectors([&](Vector* staged, char* line, int at) {
        if (at < bytes_) copy(staged, line + at);
      });
    };
    if (inside) [[likely]] {
      copy_all([](Vector* to, char* from) { start_copy(to, reinterpret_cast<Vector*>(from)); });
    } else {
      copy_all([&](Vector* to, char* from) { *to = load_clipped(array, from); });
    }
  }

  // Writes a line's sectors that start in its first `owned_bytes`. The one that starts before the
  // line is left to the strip before, if that `overlaps`.
  template <class Element>
  MONOFOLD_DEVICE void store(bool overlaps, int owned_bytes) const {
    const int first_sector = overlaps ? 0 : -kSectorBytes;
    const auto owns = [&](const char* line, int at) {
      const int sector =
          at - static_cast<int>(reinterpret_cast<uint64_t>(line + at) % kSectorBytes);
      return sector >= first_sector && sector < owned_bytes;
    };
    for_my_vectors([&](const Vector* staged, char* line, int at) {
      if (owns(line, at) && at >= 0 && at + kVectorBytes <= bytes_) {
        *reinterpret_cast<Vector*>(line + at) = *staged;
      }
    });
    if (overlaps && owned_bytes + kSectorBytes <= bytes_) return;

    // The partial vectors at a line's two ends are stored an element to a thread.
    constexpr int kPerVector = kVectorBytes / sizeof(Element);
    const int mine = thread_index() % kPerVector * int{sizeof(Element)};
    const int start = in_register(anchor());
    MONOFOLD_NO_UNROLL
    for (int row = thread_index() / kPerVector; row < count_; row += block_size() / kPerVector) {
      char* line = first_ + row * stride_;
      const auto store_if = [&](bool is_partial, int vector) {
        const int byte = vector + mine;
        if (is_partial && byte >= 0 && byte < bytes_ && owns(line, vector)) {
          *reinterpret_cast<Element*>(line + byte) =
              *at<Element>(start + row * layout_->pitch + byte);
        }
      };
      const int last = bytes_ - misalignment(line + bytes_);
      store_if(misalignment(line) != 0, -misalignment(line));
      store_if(last >= 0, last);
    }
  }

 private:
  // Calls visit(staged, line, at) for vectors that start `at` bytes into a line, or before it.
  template <class Visit>
  MONOFOLD_DEVICE void for_my_vectors(const Visit& visit) const {
    const Divisor& vectors = layout_->vectors;
    const int at_once = block_size() / vectors;
    int row = thread_index() / vectors;
    if (row >= at_once) return;
    const int skipped = (thread_index() - row * vectors.value()) * kVectorBytes;
    char* line = advanced(first_, row * stride_);
    int offset = in_register(anchor() + row * layout_->pitch + skipped);
    const int64_t step = at_once * stride_;
    const int staged_step = in_register(at_once * layout_->pitch);
    MONOFOLD_NO_UNROLL
    for (; row < count_; row += at_once) {
      visit(at<Vector>(offset & -kVectorBytes), line, skipped - misalignment(line));
      line = advanced(line, step);
      offset += staged_step;
    }
  }

  const ScanStageLayout* layout_;
  char* first_;
  int64_t stride_;
  int count_;
  int bytes_;
};

}  // namespace monofold::detail::cuda
