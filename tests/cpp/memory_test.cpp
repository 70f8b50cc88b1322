// What the library keeps is bounded, and a host that has no memory left gets an exception.
#include <monofold/detail/plan/tuning.hpp>

#include <atomic>
#include <cstdlib>
#include <new>
#include <set>

#include "core/storage.hpp"
#include "runtime/cuda/queue.hpp"
#include "support/inputs.hpp"
#include "support/stream.hpp"

namespace monofold::test {
namespace {

// The allocation that brings this to zero fails.
std::atomic<int64_t> allocations_until_failure = 0;

MONOFOLD_GPU_SUITE(Pools);

int64_t free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  call_driver("cuMemGetInfo_v2", &free, &total);
  return static_cast<int64_t>(free);
}

TEST_P(Pools, SizesThatKeepGrowingLeaveLittleScratchBehind) {
  if (!emulated()) GTEST_SKIP() << "other processes may take the GPU's memory";
  constexpr int64_t kLargest = 8 << 20;
  const detail::gpu::Queue queue(Cuda{});
  const int64_t before = free_device_bytes();
  for (int64_t bytes = 1 << 16; bytes < kLargest; bytes += bytes / 32) {
    const detail::gpu::Lease lease(queue, {.plain_bytes = bytes});
  }
  EXPECT_LT(before - free_device_bytes(), 3 * kLargest);
}

TEST_P(Pools, StreamsThatAreGoneLeaveFewBlocksBehind) {
  if (!emulated()) GTEST_SKIP() << "other processes may take the GPU's memory";
  const detail::gpu::Queue queue(Cuda{});
  detail::gpu::BlockCache& blocks = queue.context().blocks;
  const int64_t before = free_device_bytes();
  for (detail::api::Id stream = 1 << 30; stream < (1 << 30) + 5000; ++stream) {
    blocks.give_back(blocks.take(64, stream), false);
  }
  EXPECT_LT(before - free_device_bytes(), 1100 * 64);
}

// The capture joins only the last, and so could not end unless the others came before that.
TEST_P(Pools, CapturedStreamsWithOneHandleTakeTurnsWithTheirScratch) {
  if (!emulated()) GTEST_SKIP() << "the driver does not promise to give a handle out again";
  const OwnStream home(device());
  const Graph graph(home, [&] {
    const detail::gpu::Queue origin(Cuda{home.handle()});
    detail::gpu::Event end(origin.context().id);
    std::set<void*> slabs;
    for (int i = 0; i < 4; ++i) {
      const OwnStream side(device());
      origin.precede(side.handle());
      const detail::gpu::Queue queue(Cuda{side.handle()});
      detail::gpu::Lease lease(queue, {.tickets = 1});
      queue.clear(lease.scratch().tickets, 4);
      lease.mark_use(queue);
      end.record(side.handle());
      slabs.insert(lease.scratch().tickets);
    }
    end.precede(home.handle());
    EXPECT_EQ(slabs.size(), 1);
  });
}

TEST_P(Pools, APlanThatTwoStreamsOfItsCaptureUsedKeepsItsMemory) {
  const OwnStream home(device());
  const OwnStream side(device());
  const Graph graph(home, [&] {
    const detail::Target origin(home.device());
    origin.queue()->precede(side.handle());
    const auto plan_used_on = [&](const OwnStream& stream) {
      detail::Storage storage(origin);
      void* memory = storage.vector(origin, DType::uint8, 64).data();
      storage.admit(detail::Target(stream.device()), "x", "the plan");
      return memory;
    };
    void* first = plan_used_on(home);
    EXPECT_EQ(plan_used_on(side), first);
    EXPECT_NE(plan_used_on(home), first);
  });
}

// A failure inside a task would end the process.
TEST(HostMemory, AnyAllocationMayFail) {
  constexpr int64_t kLength = 9001;
  const std::vector<float> values = random_values<float>(kLength);
  const std::vector<int32_t> ids = random_values<int32_t>(kLength, 0, 2);
  const auto x = view(values.data(), {kLength});
  const auto places = view(ids.data(), {kLength});
  const auto run = [&](std::vector<float>& out) {
    const auto part = [&](int64_t i, const Dims& shape) { return view(&out[i * kLength], shape); };
    int64_t indices[2];
    reduce(Cpu{}, {"sum", "var"}, x, 0, {part(0, {}), part(1, {})});
    cumsum(Cpu{}, x, part(2, {kLength}));
    softmax(Cpu{}, x, part(3, {kLength}));
    top_k(Cpu{}, x, 2, 0, part(4, {2}), view(indices, {2}));
    const auto segments = Segments::from_ids(Cpu{}, places, 3);
    segment_reduce(Cpu{}, "var", x, segments, part(5, {3}));
    segment_scan(Cpu{}, "sum", x, segments, part(6, {kLength}));
    segment_softmax(Cpu{}, x, segments, part(7, {kLength}));
    const auto matrix = CsrMatrix::from_coo(Cpu{}, x, places, places, {3, 3});
    spmv(Cpu{}, matrix.transposed(Cpu{}), view(values.data(), {3}), part(8, {3}));
  };
  const int threads = get_num_threads();
  set_num_threads(3);
  detail::tuning().cpu_task_length = 256;
  std::vector<float> expected(9 * kLength);
  run(expected);

  int64_t failures = 0;
  std::vector<float> actual(expected.size());
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    allocations_until_failure = failures + 1;
    try {
      run(actual);
      failed = false;
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    allocations_until_failure = 0;
  }
  EXPECT_GT(failures, 20);
  EXPECT_TRUE(same_bits(actual, expected));
  set_num_threads(threads);
  detail::tuning() = {};
}

}  // namespace
}  // namespace monofold::test

void* operator new(std::size_t bytes) {
  const bool fails = --monofold::test::allocations_until_failure == 0;
  void* memory = fails ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
