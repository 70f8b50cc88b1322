// The steps from which segments and sparse matrices are checked, planned and converted. Both
// devices call step(i, raise) for every i under a count, in any order. Each step is safe whatever
// the caller's integers are, so none has to wait for another's findings.
#pragma once

#include <monofold/core/numbers.hpp>
#include <monofold/detail/plan/partitions.hpp>

namespace monofold::detail {

// A vector of any integer type. These steps are too brief to be worth a kernel for each.
struct Integers {
  char* data;
  int64_t stride;
  int bytes;
  bool is_signed;

  MONOFOLD_INLINE int64_t operator[](int64_t i) const {
    if (bytes == 4) return is_signed ? int64_t{at<int32_t>(i)} : int64_t{at<uint32_t>(i)};
    if (bytes == 8) return at<int64_t>(i);
    if (bytes == 2) return is_signed ? int64_t{at<int16_t>(i)} : int64_t{at<uint16_t>(i)};
    return is_signed ? int64_t{at<int8_t>(i)} : int64_t{at<uint8_t>(i)};
  }

  // Element i, or the highest that is allowed if it is not from 0 to bound - 1.
  MONOFOLD_INLINE int64_t under(int64_t bound, int64_t i) const {
    return static_cast<int64_t>(
        min(static_cast<uint64_t>((*this)[i]), static_cast<uint64_t>(bound - 1)));
  }

  // Keeps the low bits.
  MONOFOLD_INLINE void set(int64_t i, int64_t value) const {
    if (bytes == 8) at<int64_t>(i) = value;
    if (bytes == 4) at<uint32_t>(i) = static_cast<uint32_t>(value);
    if (bytes == 2) at<uint16_t>(i) = static_cast<uint16_t>(value);
    if (bytes == 1) at<uint8_t>(i) = static_cast<uint8_t>(value);
  }

 private:
  template <class T>
  MONOFOLD_INLINE T& at(int64_t i) const {
    return *reinterpret_cast<T*>(data + i * stride);
  }
};

// Positions in an array, or with no data each position itself.
struct Positions : Integers {
  MONOFOLD_INLINE int64_t operator[](int64_t i) const {
    return data == nullptr ? i : Integers::operator[](i);
  }
};

// Which ids name one of `count` rows. An ignored one does not, but is no mistake.
struct IdRange {
  int64_t count;
  int64_t ignored = -1;
  bool ignores = false;

  MONOFOLD_INLINE bool holds(int64_t id) const {
    return static_cast<uint64_t>(id) < static_cast<uint64_t>(count) && id != ignored;
  }
  MONOFOLD_INLINE bool is_bad(int64_t id) const {
    return !holds(id) && (!ignores || id != ignored);
  }
};

// A row's offsets, or those of the mirror image, in which the last entry is the first.
struct Offsets {
  Integers given;
  int64_t rows;
  int64_t entries;
  bool mirrored;

  MONOFOLD_INLINE int64_t operator[](int64_t row) const {
    if (!mirrored) return given[row];
    return static_cast<int64_t>(static_cast<uint64_t>(entries) -
                                static_cast<uint64_t>(given[rows - row]));
  }
};

// What the checks have found. It starts as zeros, and raise(field, value) is an atomic maximum.
// Positions are stored complemented, so the first bad one wins and zero means none.
struct Findings {
  uint64_t bad_offset;
  uint64_t bad_index;
  uint64_t has_long_rows;
  uint64_t narrow_tiles;
  uint64_t scattered_tiles;
};

struct CheckIndices {
  static constexpr const char* kName = "CheckIndices";

  Integers indices;
  IdRange range;
  Findings* findings;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise raise) const {
    if (range.is_bad(indices[i])) raise(findings->bad_index, ~static_cast<uint64_t>(i));
  }
};

// Checks the offsets, too.
struct CopyOffsets {
  static constexpr const char* kName = "CopyOffsets";

  Offsets offsets;
  // What the last may be. Both are usually the number of entries.
  int64_t lowest;
  int64_t highest;
  Integers copy;
  Findings* findings;
  int padding = 0;  // copies of the last, for kernels that load whole vectors

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t row, Raise raise) const {
    const int64_t offset = offsets[row];
    for (int i = 0; i <= (row == offsets.rows ? padding : 0); ++i) copy.set(row + i, offset);
    if (offsets.mirrored) return;
    const int64_t least = row == offsets.rows ? lowest : 0;
    const int64_t previous = row > 0 ? offsets[row - 1] : 0;
    if (offset < max(least, previous) || offset > (row > 0 ? highest : 0)) {
      raise(findings->bad_offset, ~static_cast<uint64_t>(row));
    } else if (offset - kSubrowLength > previous) {
      raise(findings->has_long_rows, 1);
    }
  }
};

// Follows CopyOffsets. If an offset is bad, every partition is empty.
struct FindCuts {
  static constexpr const char* kName = "FindCuts";

  Offsets offsets;
  Partitions partitions;
  Cut* cuts;
  const Findings* findings;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t partition, Raise /*raise*/) const {
    cuts[partition] = findings->bad_offset != 0 ? Cut{} : partitions.cut(offsets, partition);
  }
};

// Both in one launch, for a caller that uses no cut if an offset is bad.
struct CopyAndCut {
  static constexpr const char* kName = "CopyAndCut";

  CopyOffsets copy;
  Partitions partitions;
  Cut* cuts;
  int64_t cut_count;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise raise) const {
    if (i <= partitions.rows) copy(i, raise);
    if (i < cut_count) cuts[i] = partitions.cut(copy.offsets, i);
  }
};

// How many of the keys, which ascend, are under i + `skipped`.
struct CountKeysUnder {
  static constexpr const char* kName = "CountKeysUnder";

  Integers keys;
  int64_t key_count;
  int64_t bound;
  int skipped;
  Integers counts;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    int64_t low = 0;
    for (int64_t high = key_count; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (keys.under(bound, middle) < i + skipped) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    counts.set(i, low);
  }
};

// The offsets of rows, as they were given or else from a GPU's plan. Unchecked, they are anything.
struct PlannedOffsets {
  Integers given;
  const Cut* cuts;
  const uint16_t* low_offsets;
  int partitions;

  MONOFOLD_INLINE int64_t operator[](int64_t row) const {
    if (given.data != nullptr) return given[row];
    int low = 0;
    for (int high = partitions; low < high;) {
      const int middle = high - (high - low) / 2;
      if (cuts[middle].row <= row) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    const Cut cut = cuts[low];
    return cut.row == row ? cut.row_start : cut.entry + ((low_offsets[row] - cut.entry) & 0xffff);
  }
};

struct ListOffsets {
  static constexpr const char* kName = "ListOffsets";

  PlannedOffsets offsets;
  bool as_lengths;
  Integers listed;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t row, Raise /*raise*/) const {
    const auto offset = static_cast<uint64_t>(offsets[row]);
    listed.set(row, static_cast<int64_t>(
                        as_lengths ? static_cast<uint64_t>(offsets[row + 1]) - offset : offset));
  }
};

// Where the scan of each row starts.
struct FindStarts {
  static constexpr const char* kName = "FindStarts";

  PlannedOffsets offsets;
  int64_t entries;
  Positions order;
  bool reverse;
  // The position of its first element, or -1 if it has none. That is also marked, among zeros.
  int64_t* firsts;
  uint8_t* marks;
  // And that of its first result under include_initial.
  int64_t* initials;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t row, Raise /*raise*/) const {
    const int64_t start = clamp<int64_t>(offsets[row], 0, entries);
    const int64_t end = clamp<int64_t>(offsets[row + 1], start, entries);
    firsts[row] = start == end ? -1 : order[reverse ? end - 1 : start];
    if (start < end) marks[firsts[row]] = 1;
    initials[row] = row + (reverse ? end : start);
  }
};

// to[i] = from[order[i]], for elements of any type.
struct Gather {
  static constexpr const char* kName = "Gather";

  // An element is one word, or two of 8 bytes.
  Integers from;
  Positions order;
  Integers to;
  bool has_two_words;

  template <class Raise>
  MONOFOLD_INLINE void operator()(int64_t i, Raise /*raise*/) const {
    const int64_t place = order[i];
    to.set(i, from[place]);
    if (has_two_words) second_words(to).set(i, second_words(from)[place]);
  }

 private:
  MONOFOLD_INLINE static Integers second_words(Integers words) {
    words.data += words.bytes;
    return words;
  }
};

template <class Step>
struct StepArguments {
  Step step;
  int64_t count;
};

inline constexpr int kStepThreads = 256;

}  // namespace monofold::detail
