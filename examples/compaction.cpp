// Stream compaction: the elements whose flags are set, and how many there are, in one pass.
#include <monofold/monofold.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <vector>

#include "buffer.hpp"

namespace mf = monofold;
using example::Buffer;

int main() try {
  const mf::Device device = example::best_device();
  const std::vector<int> values{5, -2, 0, 7, -9, 3, 3, -1};
  std::vector<bool> is_positive;
  is_positive.reserve(values.size());
  for (const int value : values) is_positive.push_back(value > 0);
  const Buffer<bool> flags(device, is_positive);
  const Buffer<int> x(device, values);
  const Buffer<int> out(device, values.size());

  const std::int64_t count = mf::compress(device, flags.view(), x.view(), out.view());

  std::vector<int> kept = out.read();
  kept.resize(static_cast<std::size_t>(count));
  std::printf("Kept %zu of %zu values on %s\n", kept.size(), values.size(),
              example::name_of(device));
  return kept == std::vector{5, 7, 3, 3} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
