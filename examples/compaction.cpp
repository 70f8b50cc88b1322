// Stream compaction: a scan of flags tells where each kept element goes, and how many there are.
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
  const Buffer<std::int32_t> places(device, values.size() + 1);

  mf::cumsum(device, flags.view(), places.view(), {.include_initial = true});

  // No element depends on another now, so on a GPU this loop is a kernel of one line.
  const std::vector<std::int32_t> place = places.read();
  std::vector<int> kept(static_cast<std::size_t>(place.back()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_positive[i]) kept[static_cast<std::size_t>(place[i])] = values[i];
  }
  std::printf("Kept %zu of %zu values on %s\n", kept.size(), values.size(),
              example::name_of(device));
  return kept == std::vector{5, 7, 3, 3} ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
