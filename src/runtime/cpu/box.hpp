// Copies a box of an array, of any strides, to or from a buffer.
#pragma once

#include "runtime/cpu/tile.hpp"

namespace monofold::detail::cpu {

// Strides are in bytes. The buffer's are not negative.
struct Box {
  struct Axis {
    int count;
    int64_t array;
    int64_t buffer;
  };

  char* array;
  char* buffer;
  bool has_written_gaps = false;  // see Plane
  int rank;
  Axis axes[2 * kMaxAxes];

  Box(char* in_array, char* in_buffer) : array(in_array), buffer(in_buffer), rank(0) {}

  void add(int64_t count, int64_t array_stride, int64_t buffer_stride) {
    if (count != 1) axes[rank++] = {static_cast<int>(count), array_stride, buffer_stride};
  }

  // Calls visit() for each of the boxes that this one makes with items [first, first + count) of
  // some more axes. In the buffer, those are `spacing` apart. The box changes meanwhile.
  template <class Visit>
  void for_each_part(const Extents& more, const int64_t (&strides)[kMaxAxes], int64_t first,
                     int64_t count, int64_t spacing, const Visit& visit) {
    char* const own_array = array;
    char* const own_buffer = buffer;
    const int own_rank = rank;
    for (int64_t done = 0; done < count; rank = own_rank) {
      array = own_array + more.offset(first + done, strides);
      buffer = own_buffer + done * spacing;
      // Whole axes, as far as the items start with one and fill it, and then part of the next.
      int64_t items = 1;
      int64_t index = first + done;
      for (int axis = 0;; index /= more.extents[axis++]) {
        const int64_t extent = more.extents[axis];
        const bool is_last = axis + 1 == more.rank;
        const int64_t left = items == 1 ? count - done : (count - done) / items;
        const int64_t taken = is_last ? left : min(extent - index % extent, left);
        add(taken, strides[axis], items * spacing);
        items *= taken;
        if (is_last || taken < extent) break;
      }
      visit();
      done += items;
    }
    array = own_array;
    buffer = own_buffer;
  }
};

// Of elements of so many bytes. Unless `ahead` is 0, it prefetches the array at that distance.
void move_box(const Box& box, int size, bool writes_array, int64_t ahead);

}  // namespace monofold::detail::cpu
