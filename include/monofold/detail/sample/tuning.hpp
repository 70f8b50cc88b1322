// The numbers that plans for sampling are made from. See plan/tuning.hpp.
#pragma once

#define MONOFOLD_SAMPLE_TUNING(X)                                                           \
  /* A block has at most so many warps, and each takes at least so many elements. */        \
  X(sample_warps, 16)                                                                       \
  X(sample_warp_length, 512)                                                                \
  /* A cluster shares a row for as long as no multiprocessor gets more blocks than this. */ \
  X(sample_blocks, 1)                                                                       \
  /* A block has all the registers if it has so many multiprocessors to itself. */          \
  X(sample_alone_share, 2)                                                                  \
  /* A warp keeps so many elements that are near the cut, or else reads its part again. */  \
  X(sample_listed, 256)
