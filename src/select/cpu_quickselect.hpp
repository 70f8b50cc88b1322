// Selects among keys in memory, without a branch that depends on them.
#pragma once

#include <monofold/detail/select/keys.hpp>

#include <memory>
#include <span>
#include <utility>

#include "runtime/cpu/isa.hpp"

namespace monofold::detail::cpu {

// A vector of keys whose room is not cleared.
template <class Key>
class KeyList {
 public:
  std::span<const Key> keys() const { return {keys_.get(), static_cast<std::size_t>(size_)}; }
  int64_t size() const { return size_; }
  void clear() { size_ = 0; }

  // Appends those of key_at(0) to key_at(count - 1) that are kept.
  template <class KeyAt, class IsKept>
  void append_if(int64_t count, const KeyAt& key_at, const IsKept& is_kept) {
    Key* to = room_for(count);
    int64_t kept = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const Key key = key_at(i);
      to[kept] = key;
      kept += is_kept(key) ? 1 : 0;
    }
    size_ += kept;
  }

  void append(std::span<const Key> more) {
    std::ranges::copy(more, room_for(std::ssize(more)));
    size_ += std::ssize(more);
  }

 private:
  Key* room_for(int64_t more) {
    if (size_ + more > room_) {
      room_ = max(size_ + more, 2 * room_);
      auto larger = std::make_unique_for_overwrite<Key[]>(static_cast<std::size_t>(room_));
      std::copy_n(keys_.get(), size_, larger.get());
      keys_ = std::move(larger);
    }
    return keys_.get() + size_;
  }

  std::unique_ptr<Key[]> keys_;
  int64_t size_ = 0;
  int64_t room_ = 0;
};

template <class Key>
class Quickselect {
 public:
  // The keys stay as they are.
  Selected<Key> operator()(std::span<const Key> keys, int64_t rank) {
    Key above = highest<Key>();  // the least of those that were dropped as too high
    for (int turn = 0;; turn ^= 1) {
      const Key pivot = choose_pivot(keys);
      int64_t under = 0;
      int64_t up_to = 0;
      vectorized([keys, pivot, &under, &up_to] {
        If<sizeof(Key) == 4, uint32_t, uint64_t> less = 0, not_more = 0;
        for (std::size_t first = 0; first < keys.size(); first += kLongestCount) {
          for (const Key key : keys.subspan(first, min(kLongestCount, keys.size() - first)))
            less += key < pivot ? 1 : 0, not_more += key <= pivot ? 1 : 0;
          under += std::exchange(less, 0), up_to += std::exchange(not_more, 0);
        }
      });
      if (rank >= under && rank < up_to) {
        if (rank + 1 < up_to) return {pivot, pivot, 0};
        for (const Key key : keys) above = min(above, key > pivot ? key : above);
        return {pivot, above, 0};
      }
      KeyList<Key>& rest = lists_[turn];
      rest.clear();
      const auto key_at = [from = keys.data()](int64_t i) { return from[i]; };
      if (rank < under) {
        above = pivot;
        rest.append_if(std::ssize(keys), key_at, [pivot](Key key) { return key < pivot; });
      } else {
        rank -= up_to;
        rest.append_if(std::ssize(keys), key_at, [pivot](Key key) { return key > pivot; });
      }
      keys = rest.keys();
    }
  }

  // Any number under the bound. It decides only how long a selection takes.
  int64_t draw(int64_t bound) {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int64_t>(__extension__ static_cast<unsigned __int128>(random_) * bound >>
                                64);
  }

 private:
  static constexpr std::size_t kLongestCount = 1 << 30;

  Key choose_pivot(std::span<const Key> keys) {
    const Key a = keys[draw(std::ssize(keys))];
    const Key b = keys[draw(std::ssize(keys))];
    return max(min(a, b), min(max(a, b), keys[draw(std::ssize(keys))]));
  }

  KeyList<Key> lists_[2];
  uint64_t random_ = 0;
};

}  // namespace monofold::detail::cpu
