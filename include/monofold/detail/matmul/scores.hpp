// Attention's scores. Each row is scaled and masked, and moves up to its first unmasked key. The
// trees of the softmax and of the product with the values then start there, whatever the padding.
#pragma once

#include <monofold/detail/matmul/product.hpp>

namespace monofold::detail {

inline constexpr int kScoreThreads = 128;

// The rows are dense, and in C order.
struct Scores {
  Layout layout;
  Operand mask;
  void* scores;
  Window* windows;
  double scale;
  // Of each matrix. Query i sees no key after number i + diagonal.
  int64_t queries;
  int64_t diagonal;
};

struct NoMask {};

template <class T, class Mask>
class ScoreRow {
 public:
  MONOFOLD_INLINE ScoreRow(const Scores& all, int64_t row)
      : scores(static_cast<T*>(all.scores) + row * all.layout.folded.count),
        length(static_cast<int>(all.layout.folded.count)),
        seen(static_cast<int>(clamp<int64_t>(row % all.queries + all.diagonal + 1, 0, length))),
        mask_(all.mask.sequence(all.layout, row)),
        stride_(all.mask.folded_strides[0]),
        scale_(static_cast<T>(all.scale)) {}

  // False, -inf and the type's lowest finite number mask a key.
  MONOFOLD_INLINE bool is_masked(int key) const {
    if constexpr (kSame<Mask, NoMask>) {
      return false;
    } else if constexpr (kSame<Mask, bool>) {
      return mask_[key * stride_] == 0;
    } else {
      const auto bits = load_element<Bits<Mask>>(mask_ + key * stride_);
      const auto of_infinity = bit_cast<Bits<Mask>>(convert<Mask>(lowest<float>()));
      return bits == of_infinity || bits == of_infinity - 1;
    }
  }

  MONOFOLD_INLINE T score(int key) const {
    T scaled = scores[key] * scale_;
    if constexpr (!kSame<Mask, NoMask> && !kSame<Mask, bool>) {
      scaled += convert<T>(load_element<Mask>(mask_ + key * stride_));
    }
    return is_masked(key) ? lowest<T>() : scaled;
  }

  T* scores;
  int length;
  int seen;

 private:
  const char* mask_;
  int64_t stride_;
  T scale_;
};

}  // namespace monofold::detail
