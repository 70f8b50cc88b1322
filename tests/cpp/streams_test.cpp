// Streams, graphs, and scratch memory from the caller's allocator.
#include <array>
#include <list>

#include "support/expected.hpp"
#include "support/inputs.hpp"
#include "support/stream.hpp"

namespace monofold::test {
namespace {

MONOFOLD_GPU_SUITE(Streams);

// Long enough that blocks pass their totals through scratch memory.
constexpr std::size_t kLength = 300001;

// A sum and a scan of one vector, with outputs of their own.
class Work {
 public:
  Work(const Device& device, std::uint64_t seed)
      : values_(random_values<float>(kLength, -1, 1, seed)),
        x_(device, values_),
        total_(device, 1),
        sums_(device, kLength) {
    clear();
  }

  void clear() {
    total_.write({NAN});
    sums_.write(std::vector(kLength, NAN));
  }

  void run(const Device& device) const {
    sum(device, x_.view(), all_axes, total_.view({}));
    cumsum(device, x_.view(), sums_.view());
  }

  testing::AssertionResult is_done() const {
    auto results = sums_.read();
    results.push_back(total_.read()[0]);
    auto expected = expected_cumsum(values_);
    expected.push_back(expected.back());
    return same_bits(results, expected);
  }

  bool is_untouched() const { return std::isnan(total_.read()[0]) && std::isnan(sums_.read()[0]); }

 private:
  std::vector<float> values_;
  Buffer<float> x_;
  Buffer<float> total_;
  Buffer<float> sums_;
};

TEST_P(Streams, RunAtOnceWithoutInterfering) {
  const std::array streams{OwnStream(device()), OwnStream(device()), OwnStream(device())};
  const std::array work{Work(device(), 0), Work(device(), 1), Work(device(), 2)};
  for (std::size_t round = 0; round < (emulated() ? 2 : 200); ++round) {
    for (std::size_t i = 0; i < 3; ++i) work[i].run(streams[i].device());
  }
  for (const Work& each : work) EXPECT_TRUE(each.is_done());
}

TEST_P(Streams, AGraphHasOneNodeACallAndReplaysOnAnyStream) {
  const OwnStream captured(device());
  const OwnStream other(device());
  Work work(device(), 0);
  const Graph graph(captured, [&] { work.run(captured.device()); });
  EXPECT_EQ(graph.nodes(), 2);
  EXPECT_TRUE(work.is_untouched());
  for (const OwnStream* stream : {&other, &captured}) {
    graph.launch(*stream);
    EXPECT_TRUE(work.is_done());
    work.clear();
  }
}

TEST_P(Streams, ACallThatWaitsIsRefusedInCapture) {
  const OwnStream stream(device());
  const auto x = put<float>({1, 2});
  const Graph graph(stream, [&] { EXPECT_THROW(sum(stream.device(), x.view()), Error); });
  EXPECT_EQ(graph.nodes(), 0);
}

TEST_P(Streams, AGraphKeepsItsPlanWhichKeepsItsOwnPositions) {
  const OwnStream stream(device());
  const auto data = put<float>({2, 3, 4});
  const auto x = put<float>({1, 10});
  const auto y = output<float>(2);
  const auto build = [&](const std::vector<int32_t>& indices, const std::vector<int32_t>& indptr) {
    return CsrMatrix(stream.device(), data.view(), put(indices).view(), put(indptr).view(), {2, 2});
  };
  std::optional matrix = build({0, 1, 1}, {0, 2, 3});
  const Graph graph(stream, [&] { spmv(stream.device(), *matrix, x.view(), y.view()); });
  matrix.reset();
  const CsrMatrix other = build({1, 0, 0}, {0, 1, 3});
  graph.launch(stream);
  EXPECT_TRUE(same_bits(y.read(), {32, 40}));
}

// Gives dirty memory, and frees none until the end, which keeps any stream's order.
struct RecordingAllocator : Allocator {
  void* allocate(std::size_t bytes, Stream stream) override {
    last_stream = stream;
    bytes_held += bytes;
    return blocks.emplace_back(Cuda{}, std::vector<unsigned char>(bytes, 0xff)).data();
  }
  void deallocate(void* memory, std::size_t bytes, Stream stream) noexcept override {
    EXPECT_EQ(memory, blocks.back().data());
    EXPECT_EQ(stream, last_stream);
    bytes_held -= bytes;
  }

  std::list<Buffer<unsigned char>> blocks;
  Stream last_stream = nullptr;
  std::size_t bytes_held = 0;
};

TEST_P(Streams, ScratchComesFromTheCallersAllocator) {
  const OwnStream stream(device());
  RecordingAllocator allocator;
  const Work work(device(), 0);
  work.run(Cuda{stream.handle(), &allocator});
  EXPECT_TRUE(work.is_done());
  EXPECT_FALSE(allocator.blocks.empty());
  EXPECT_EQ(allocator.last_stream, stream.handle());
  EXPECT_EQ(allocator.bytes_held, 0);
}

struct EmptyAllocator : Allocator {
  void* allocate(std::size_t /*bytes*/, Stream /*stream*/) override { throw std::bad_alloc(); }
  void deallocate(void* /*memory*/, std::size_t /*bytes*/, Stream /*stream*/) noexcept override {
    ADD_FAILURE() << "nothing was allocated";
  }
};

TEST_P(Streams, AnAllocatorsFailureReachesTheCallerWithNothingWritten) {
  EmptyAllocator allocator;
  const auto x = put(random_values<float>(kLength));
  const auto sums = output<float>(kLength);
  EXPECT_THROW(cumsum(Cuda{.allocator = &allocator}, x.view(), sums.view()), std::bad_alloc);
  EXPECT_TRUE(same_bits(sums.read(), poison<float>(kLength)));
}

}  // namespace
}  // namespace monofold::test
