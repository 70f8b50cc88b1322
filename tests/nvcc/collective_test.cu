// The reductions and scans of warps and blocks, inside a kernel of the user's own.
#include <monofold/block.cuh>
#include <monofold/warp.cuh>

#include "compose.hpp"
#include "runtime/cuda/queue.hpp"
#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_GPU_SUITE(Collective);

constexpr uint32_t kFirstIndex = 1000;

// Each group takes the same elements, and leaves each thread's total, its inclusive results and its
// exclusive ones. Results that are not written stay zero.
template <bool Block, int Items>
struct GroupKernel {
  static constexpr int kMaxThreads = 1024;
  static constexpr int kMinBlocks = 1;
  static constexpr int kResults = 1 + 2 * Items;

  struct Arguments {
    const uint32_t* factors;
    const float* summands;
    int count;
    uint32_t* terms;
    float* totals;
  };

  __device__ static void run(const Arguments& call) {
    const int thread = detail::cuda::thread_index();
    Compose::Input items[Items];
    for (int k = 0; k < Items; ++k) {
      const int i = (Block ? thread : thread % 32) * Items + k;
      if (i < call.count) items[k] = {call.factors[i], call.summands[i]};
    }
    const Compose op = kCompose;
    Compose::Output total;
    Compose::Output inclusive[Items] = {};
    Compose::Output exclusive[Items] = {};
    if constexpr (Block) {
      total = block_reduce(op, items, call.count, kFirstIndex);
      block_scan(op, items, inclusive, call.count, kFirstIndex);
      block_exclusive_scan(op, items, exclusive, call.count, kFirstIndex);
    } else {
      total = warp_reduce(op, items, call.count, kFirstIndex);
      warp_scan(op, items, inclusive, call.count, kFirstIndex);
      warp_exclusive_scan(op, items, exclusive, call.count, kFirstIndex);
    }
    for (int k = 0; k < kResults; ++k) {
      const auto result = k == 0 ? total : k <= Items ? inclusive[k - 1] : exclusive[k - 1 - Items];
      call.terms[thread * kResults + k] = result.head;
      call.totals[thread * kResults + k] = result.tail.head;
    }
  }
};

template <class Kernel>
void launch(const Device& device, int threads, const typename Kernel::Arguments& arguments) {
  const detail::gpu::Queue queue(*device.cuda());
  queue.launch(detail::cuda::load_kernel<Kernel>(), {1, threads, 1, {}}, &arguments);
}

template <bool Block, int Items>
void check_group(const Device& device, int threads) {
  using Kernel = GroupKernel<Block, Items>;
  const int group = Block ? threads : 32;
  for (const int count : {0, 1, 33 * Items / 2, group * Items * 2 / 3 + 1, group * Items}) {
    SCOPED_TRACE(testing::Message() << count << " of " << threads << " x " << Items);
    const Pairs inputs = Pairs::random(static_cast<std::size_t>(count));
    const Buffer factors(device, inputs.integers);
    const Buffer summands(device, inputs.floats);
    const Buffer<uint32_t> terms(device, static_cast<std::size_t>(threads * Kernel::kResults));
    const Buffer<float> totals(device, terms.size());
    launch<Kernel>(device, threads,
                   {factors.data(), summands.data(), count, terms.data(), totals.data()});

    const Pairs prefixes = composed_prefixes(inputs, kFirstIndex);
    Pairs expected;
    for (int thread = 0; thread < threads; ++thread) {
      expected.append(prefixes, static_cast<std::size_t>(count));
      for (const int own : {1, 0}) {
        for (int i = thread % group * Items; i < (thread % group + 1) * Items; ++i) {
          expected.append(prefixes, static_cast<std::size_t>(i < count ? i + own : 0));
        }
      }
    }
    EXPECT_TRUE(same_bits(terms.read(), expected.integers));
    EXPECT_TRUE(same_bits(totals.read(), expected.floats));
  }
}

TEST_P(Collective, AWarpKeepsTheOrder) {
  check_group<false, 1>(device(), 32);
  check_group<false, 8>(device(), 96);
}

TEST_P(Collective, ABlockKeepsTheOrder) {
  for (const int threads : {32, 224, 1024}) check_group<true, 1>(device(), threads);
  check_group<true, 4>(device(), 160);
}

struct ArgmaxKernel {
  static constexpr int kMaxThreads = 96;
  static constexpr int kMinBlocks = 1;

  struct Arguments {
    const float* x;
    int count;
    int64_t* indices;
  };

  __device__ static void run(const Arguments& call) {
    const int thread = detail::cuda::thread_index();
    float items[8] = {};
    for (int k = 0; k < 8 && 8 * thread + k < call.count; ++k) items[k] = call.x[8 * thread + k];
    call.indices[thread] =
        block_reduce(ops::argmax_margin::Operator<float>{}, items, call.count).head;
  }
};

TEST_P(Collective, TakesABuiltInOperatorOfAnyOrder) {
  const auto values = random_values<float>(501, -9, -1);
  const auto x = put(values);
  const auto indices = output<int64_t>(96);
  launch<ArgmaxKernel>(device(), 96, {x.data(), 501, indices.data()});
  EXPECT_EQ(indices.read(),
            std::vector<int64_t>(96, std::ranges::max_element(values) - values.begin()));
}

}  // namespace
}  // namespace monofold::test
