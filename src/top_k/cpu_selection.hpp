// The k best of a stream of keys.
#pragma once

#include <monofold/core/numbers.hpp>

#include <algorithm>
#include <span>

namespace monofold::detail::cpu {

struct Candidate {
  int64_t key;
  int64_t position;
};

// Among equal keys the first to be offered wins, so they must come in order of position.
class Selection {
 public:
  static constexpr int room_for(int k) { return 2 * k; }

  Selection() = default;
  // No key under `least` is among the k best.
  Selection(Candidate* room, int k, int64_t least = lowest<int64_t>())
      : best_(room), k_(k), size_(0), threshold_(least), takes_ties_(true) {}

  void offer(int64_t key, int64_t position) {
    if (key > threshold_ || (takes_ties_ && key == threshold_)) admit({key, position});
  }

  // The k best, or all if they are fewer, the best first.
  std::span<Candidate> finish() {
    if (k_ > kMaxInserted) {
      if (size_ > k_) trim();
      std::sort(best_, best_ + size_, Precedes{});
    }
    return {best_, best_ + size_};
  }

 private:
  // Up to this k the candidates are kept sorted. More are collected, and trimmed now and then.
  static constexpr int kMaxInserted = 32;

  struct Precedes {
    bool operator()(const Candidate& a, const Candidate& b) const {
      return a.key != b.key ? a.key > b.key : a.position < b.position;
    }
  };

  void admit(Candidate candidate) {
    if (k_ > kMaxInserted) {
      best_[size_++] = candidate;
      if (size_ == room_for(k_)) trim();
      return;
    }
    int place = size_ < k_ ? size_++ : k_ - 1;
    for (; place > 0 && best_[place - 1].key < candidate.key; --place) {
      best_[place] = best_[place - 1];
    }
    best_[place] = candidate;
    if (size_ == k_) raise_threshold();
  }

  void trim() {
    std::nth_element(best_, best_ + k_ - 1, best_ + size_, Precedes{});
    size_ = k_;
    raise_threshold();
  }

  void raise_threshold() {
    threshold_ = best_[k_ - 1].key;
    takes_ties_ = false;
  }

  Candidate* best_;
  int k_;
  int size_;
  int64_t threshold_;
  bool takes_ties_;
};

}  // namespace monofold::detail::cpu
