// A scan inside a kernel of your own, with the bits of the library's call on the whole array.
#include <monofold/block.cuh>
#include <monofold/ops/sum.hpp>
#include <monofold/scan.hpp>

#include <cstdio>
#include <exception>
#include <vector>

#include "buffer.hpp"

namespace mf = monofold;

// A block for each row, of at most blockDim.x * Items elements.
template <int Items, class Op>
__global__ void scan_rows(Op op, float* rows, int length) {
  float* row = rows + std::size_t{blockIdx.x} * length;
  const int first = threadIdx.x * Items;
  float items[Items] = {};
  for (int k = 0; k < Items && first + k < length; ++k) items[k] = row[first + k];

  mf::block_scan(op, items, items, length);

  for (int k = 0; k < Items && first + k < length; ++k) row[first + k] = items[k];
}

int main() try {
  const mf::Device device = example::best_device();
  if (device.cuda() == nullptr) {
    std::puts("There is no GPU.");
    return 77;
  }
  constexpr int kRows = 50;
  constexpr int kLength = 1000;
  std::vector<float> values;
  for (int i = 0; i < kRows * kLength; ++i) values.push_back(1.0F / static_cast<float>(i + 1));
  const example::Buffer rows(device, values);
  scan_rows<8><<<kRows, 128>>>(mf::ops::sum::Operator<float>{}, rows.data(), kLength);

  const auto on_host = mf::view(values.data(), {kRows, kLength});
  mf::cumsum(mf::Cpu{}, on_host, /*axis=*/1, on_host);
  const bool is_equal = cudaGetLastError() == cudaSuccess && rows.read() == values;
  std::printf("The kernel's bits %s the CPU's\n", is_equal ? "equal" : "differ from");
  return is_equal ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
