// Operators of your own: a struct and a lambda. Compiled by nvcc, they run on a GPU too.
#include <monofold/monofold.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <tuple>
#include <vector>

#include "buffer.hpp"

namespace mf = monofold;
using example::Buffer;

#include "argmax_margin.hpp"

int main() try {
#ifdef __CUDACC__
  const mf::Device device = example::best_device();
#else
  const mf::Device device = mf::Cpu{};
#endif
  const Buffer<float> scores(device, {0.5F, 2.0F, 1.25F, 3.0F, 3.0F, 0.0F});
  const Buffer<std::int64_t> index(device, 2);
  const Buffer<float> margin(device, 2);
  mf::reduce(device, ArgmaxMargin<float>{}, scores.view({2, 3}), /*axis=*/1,
             std::tuple(index.view(), margin.view()));
  std::printf("The margins on %s are %g and %g\n", example::name_of(device), margin.read()[0],
              margin.read()[1]);

  // A device that is known to be the CPU compiles no kernels.
  const auto either = [] __host__ __device__(unsigned a, unsigned b) { return a | b; };
  std::vector<unsigned> flags{1, 4, 1, 8};
  const auto all = mf::view(flags.data(), {flags.size()});
  mf::scan(mf::Cpu{}, mf::monoid(either, 0U, mf::any_order), all, /*axis=*/0, all);
  std::printf("The flags seen by the end are %u\n", flags.back());

  const bool is_right = index.read() == std::vector<std::int64_t>{1, 0} &&
                        margin.read() == std::vector{0.75F, 0.0F} &&
                        flags == std::vector{1U, 5U, 5U, 13U};
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
