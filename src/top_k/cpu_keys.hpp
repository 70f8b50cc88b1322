// Reads elements as keys: integers that are larger the earlier a value comes in top_k's result.
#pragma once

#include <monofold/top_k.hpp>

#include "simd/table.hpp"

namespace monofold::detail::cpu {

// `count` runs of `length` elements. Strides are in bytes, and nothing need be aligned.
struct Runs {
  const char* first;
  int count;
  int64_t run_stride;
  int length;
  int64_t stride;
};

// Types of one size and kind share their code, and differ in these numbers, as the modes do.
class TopKKeys {
 public:
  static constexpr int kMaxRuns = 64;

  TopKKeys(DType dtype, TopKMode mode);

  const monofold_simd::KeyCode& code() const { return code_; }

  // Writes the highest key of each run.
  void read(const Runs& runs, int64_t* keys) const { read_(*this, runs, keys); }

  // Copies an element as a result.
  void copy(const char* from, char* to) const { copy_(*this, from, to); }

 private:
  template <class Key, bool Float>
  struct Code;

  template <class T>
  void describe(TopKMode mode);

  void (*read_)(const TopKKeys&, const Runs&, int64_t*) = nullptr;
  void (*copy_)(const TopKKeys&, const char*, char*) = nullptr;
  monofold_simd::KeyCode code_;
  int64_t nan_ = 0;
};

}  // namespace monofold::detail::cpu
