// Which whole subtrees make up a range of positions.
#pragma once

#include <monofold/detail/plan/subtree_table.hpp>

namespace monofold::detail {

// The height of the largest subtree that starts at `position` and has at most `limit` elements.
inline int subtree_height(int64_t position, int64_t limit) {
  const int highest = 63 - __builtin_clzll(static_cast<uint64_t>(limit));
  return __builtin_ctzll(static_cast<uint64_t>(position | int64_t{1} << highest));
}

struct Range {
  int64_t begin;
  int64_t end;

  int64_t length() const { return end - begin; }

  // Whether it has all of the subtree of this height that holds the position.
  bool has_subtree(int height, int64_t position) const {
    const int64_t start = position >> height << height;
    return start >= begin && (end - start) >> height > 0;
  }

  // Calls visit(height, position) for each of the largest whole subtrees, in order.
  template <class Visit>
  void for_each_subtree(const Visit& visit) const {
    for (int64_t position = begin; position < end;) {
      const int height = subtree_height(position, end - position);
      visit(height, position);
      position += int64_t{1} << height;
    }
  }

  Heights heights() const {
    Heights found{};
    for_each_subtree([&](int height, int64_t position) {
      ((position >> height & 1) != 0 ? found.rights : found.lefts) |= uint64_t{1} << height;
    });
    return found;
  }
};

// `later` has elements, and its range continues one that starts at `begin`.
inline Join plan_join(int64_t begin, const Range& later) {
  Join join{later.begin, 0, 0, later.heights()};
  if (later.begin == begin) return join;
  const int lowest = __builtin_ctzll(static_cast<uint64_t>(later.begin));
  int top = lowest;
  while (Range{begin, later.end}.has_subtree(top + 1, later.begin)) ++top;
  if (top > lowest) join.lowest = lowest, join.top = top;
  return join;
}

// Cuts a range into subtrees of at most `longest` elements, a power of two. The last part is only
// the start of one, unless `whole`.
class Parts {
 public:
  Parts(const Range& range, int64_t longest, bool whole) : longest_(longest) {
    const int64_t body_begin = min(round_up(range.begin, longest), range.end);
    const int64_t body_end = max(range.end & -longest, body_begin);
    const auto add_edge = [&](int /*height*/, int64_t position) { edges_[count_++] = position; };
    Range{range.begin, body_begin}.for_each_subtree(add_edge);
    head_ = count_;
    body_ = (body_end - body_begin) / longest;
    if (whole) {
      Range{body_end, range.end}.for_each_subtree(add_edge);
    } else if (body_end < range.end) {
      add_edge(0, body_end);
    }
    edges_[count_] = range.end;
  }

  int64_t size() const { return count_ + body_; }

  // Where a part starts. The one after the last starts at the range's end.
  int64_t operator[](int64_t part) const {
    if (part < head_) return edges_[part];
    if (part >= head_ + body_) return edges_[part - body_];
    return edges_[head_] - (head_ + body_ - part) * longest_;
  }

 private:
  int64_t longest_;
  int64_t edges_[2 * 64];  // where the shorter parts start
  int count_ = 0;
  int head_ = 0;
  int64_t body_ = 0;
};

}  // namespace monofold::detail
