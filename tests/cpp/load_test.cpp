// Many threads make mixed calls on many streams, beside graphs, while streams and graphs come and
// go. With MONOFOLD_SLOW_TESTS a GPU gets a million, and must have no other user meanwhile.
#include <monofold/detail/plan/tuning.hpp>

#include <unistd.h>

#include <fstream>
#include <future>
#include <iostream>
#include <list>

#include "support/inputs.hpp"
#include "support/stream.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Load);

constexpr int kThreads = 8;
constexpr int kStreamsPerThread = 2;
constexpr std::size_t kSeeds = 3;
constexpr int64_t kRows = 41;

// The inputs of one length on one device, which all threads share.
class Jobs {
 public:
  // The last two use an Accumulator, which no graph can capture. The very last waits for the GPU.
  static constexpr std::size_t kCount = 13;
  static constexpr std::size_t kCapturable = kCount - 2;

  Jobs(const Device& device, int64_t length)
      : length_(length),
        on_host_(random_values<float>(static_cast<std::size_t>(length) + kSeeds, -4, 4)),
        values_(device, on_host_),
        offsets_(device, offsets_for(length)),
        columns_(device, random_values<int32_t>(static_cast<std::size_t>(length), 0, kRows - 1)),
        segments_(Segments::from_offsets(device, offsets_.view())),
        matrix_(device, values_.view({length}), columns_.view(), offsets_.view(), {kRows, kRows}) {}

  // Threads race to be the first, which sorts the entries and so cannot be captured.
  void transpose(const Device& device) const { matrix_.transposed(device); }

  // Returns how many words it writes to `out`.
  int64_t run(const Device& device, std::size_t job, std::size_t seed, float* out) const {
    const float* x = values_.data() + seed;
    const auto all = view(x, {length_});
    const Dims narrow{length_ / 3, 3};
    auto* indices = reinterpret_cast<int64_t*>(out);
    switch (job) {
      case 0:
        sum(device, all, 0, view(out, {}));
        return 1;
      case 1:
        cumsum(device, all, view(out, {length_}));
        return length_;
      case 2: {
        const SegmentOptions options{.validate = false, .size = length_};
        const auto fresh = Segments::from_offsets(device, offsets_.view(), options);
        segment_reduce(device, "sum", all, fresh, view(out, {kRows}));
        return kRows;
      }
      case 3:
        argmax_margin(device, all, 0, view(indices, {}), view(out + 2, {}));
        return 3;
      case 4:
        var(device, view(x, narrow), 0, view(out, {3}));
        return 3;
      case 5:
        cumsum(device, view(x, narrow), 0, view(out, narrow));
        return narrow[0] * 3;
      case 6:
        softmax(device, all, view(out, {length_}));
        return length_;
      case 7:
        top_k(device, all, 50, 0, view(out + 100, {50}), view(indices, {50}));
        return 150;
      case 8:
        segment_scan(device, "sum", all, segments_, view(out, {length_}));
        return length_;
      case kCount - 2: {
        Accumulator running("sum");
        running.update(device, all);
        running.scan(device, all, view(out, {length_}));
        return length_;
      }
      case kCount - 1:
        accumulate_from_host(device, seed).result(device, view(out, {}));
        return 1;
      default:
        spmv(device, job == 9 ? matrix_ : matrix_.transposed(device), view(x, {kRows}),
             view(out, {kRows}));
        return kRows;
    }
  }

 private:
  // Its totals move between the host and the GPU, and between streams.
  Accumulator accumulate_from_host(const Device& device, std::size_t seed) const {
    const bool streams = device.cuda() != nullptr && seed == 0;
    Accumulator running("sum");
    Accumulator later("sum", 2 * length_);
    running.update(streams ? Device(ThroughCuda{.memory = 1 << 20}) : Cpu{},
                   view(on_host_.data() + seed, {length_}));
    running.update(device, values_.view({length_}));
    later.update(device, values_.view({length_}));
    running.merge(later);
    return running;
  }

  // Short rows, and one that takes the rest.
  static std::vector<int64_t> offsets_for(int64_t length) {
    std::vector<int64_t> offsets{0};
    for (int64_t row = 1; row < kRows; ++row) offsets.push_back(offsets.back() + row - 1);
    offsets.push_back(length);
    return offsets;
  }

  int64_t length_;
  std::vector<float> on_host_;
  Buffer<float> values_;
  Buffer<int64_t> offsets_;
  Buffer<int32_t> columns_;
  Segments segments_;
  CsrMatrix matrix_;
};

// Results are too many to fetch, so a second call adds up the bits of each.
void add_up(const Device& device, const float* out, int64_t words, uint64_t* checksum) {
  sum(device, view(reinterpret_cast<const uint32_t*>(out), {words}), 0, view(checksum, {}));
}

// One job on one input, and what it gives on a CPU that is doing nothing else.
struct Call {
  const Jobs* jobs;
  std::size_t job;
  std::size_t seed;
  int64_t words = 0;
  uint64_t checksum = 0;

  void run(const Device& device, float* out) const { jobs->run(device, job, seed, out); }
};

// A stream and a graph, each of which is replaced now and then, and their results.
class Lane {
 public:
  Lane(const Device& device, std::span<const Call> calls, int64_t longest, std::size_t steps)
      : device_(device),
        calls_(calls),
        out_(device, static_cast<std::size_t>(longest)),
        checksums_(device, steps) {}

  void renew(std::mt19937& random) {
    stream_.emplace(device_);
    for (const Call& call : calls_) call.jobs->transpose(stream_->device());
    if (device_.cuda() == nullptr) return;
    const OwnStream brief(device_);
    do {
      captured_ = &calls_[random() % calls_.size()];
    } while (captured_->job >= Jobs::kCapturable);
    graph_.emplace(
        brief, [&] { captured_->run(brief.device(), out_.data()); }, Graph::Mode::this_thread);
  }

  void step(std::mt19937& random) {
    const bool replays = graph_ && random() % 8 == 0;
    const Call& call = replays ? *captured_ : calls_[random() % calls_.size()];
    replays ? graph_->launch(*stream_) : call.run(stream_->device(), out_.data());
    add_up(stream_->device(), out_.data(), call.words, checksums_.data() + made_.size());
    made_.push_back(&call);
  }

  // Waits for this stream alone.
  void check() {
    std::vector<uint64_t> checksums(made_.size());
    if (device_.cuda() != nullptr) {
      call_driver("cuMemcpyAsync", checksums.data(), checksums_.data(),
                  made_.size() * sizeof(uint64_t), stream_->handle());
      call_driver("cuStreamSynchronize", stream_->handle());
    } else {
      checksums = checksums_.read();
    }
    for (std::size_t i = 0; i < made_.size(); ++i) {
      ASSERT_EQ(checksums[i], made_[i]->checksum) << "job " << made_[i]->job;
    }
    made_.clear();
  }

 private:
  Device device_;
  std::span<const Call> calls_;
  Buffer<float> out_;
  Buffer<uint64_t> checksums_;
  std::optional<OwnStream> stream_;
  std::optional<Graph> graph_;
  const Call* captured_ = nullptr;
  std::vector<const Call*> made_;
};

struct Plan {
  std::vector<int64_t> lengths;  // the longest last
  std::size_t jobs;
  std::size_t steps;  // of a stream, between two checks
  int rounds;         // in each of the phases

  static constexpr int kPhases = 4;
  static constexpr int kRoundsPerStream = 4;

  std::size_t calls() const { return 2 * steps * rounds * kPhases * kThreads * kStreamsPerThread; }
};

void run_phase(const Plan& plan, std::list<Lane>& lanes, bool on_gpu, unsigned seed) {
  if (on_gpu) example::best_device();
  std::mt19937 random(seed);
  for (int round = 0; round < plan.rounds && !testing::Test::HasFailure(); ++round) {
    for (Lane& lane : lanes) {
      if (round % Plan::kRoundsPerStream == 0) lane.renew(random);
    }
    for (std::size_t i = 0; i < plan.steps; ++i) {
      for (Lane& lane : lanes) lane.step(random);
    }
    for (Lane& lane : lanes) lane.check();
  }
}

struct Memory {
  int64_t host_mib = 0;
  int64_t device_mib = 0;

  static Memory in_use() {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    std::size_t free = 0;
    std::size_t total = 0;
    call_driver("cuMemGetInfo_v2", &free, &total);
    return {pages * getpagesize() >> 20, static_cast<int64_t>((total - free) >> 20)};
  }
};

// A hang ends the process.
struct Watchdog {
  Watchdog() { alarm(15 * 60); }
  ~Watchdog() { alarm(0); }
};

TEST_P(Load, GivesNoWrongBitAndKeepsNoMoreMemory) {
  const Watchdog watchdog;
  const bool is_slow = std::getenv("MONOFOLD_SLOW_TESTS") != nullptr;
  const bool is_full = on_gpu() && !emulated() && is_slow;
  const Plan plan = emulated() ? Plan{{9001}, is_slow ? Jobs::kCount : 3, 1, 1}
                    : on_gpu() ? Plan{{1001, 20001, 300001}, Jobs::kCount, 64, is_full ? 124 : 4}
                               : Plan{{1001, 20001}, Jobs::kCount, 4, 1};
  detail::tuning().cpu_task_length = 1024;

  std::list<Jobs> all_jobs;
  std::vector<Call> calls;
  std::vector<float> out(static_cast<std::size_t>(plan.lengths.back()));
  for (const int64_t length : plan.lengths) {
    const Jobs on_cpu(Cpu{}, length);
    const Jobs& jobs = all_jobs.emplace_back(device(), length);
    // Streams would seldom be busy together if the job that waits came more often.
    const std::size_t most_jobs = Jobs::kCount - (length == plan.lengths.back() ? 0 : 1);
    for (std::size_t i = 0; i < std::min(plan.jobs, most_jobs) * kSeeds; ++i) {
      Call& call = calls.emplace_back(Call{&jobs, i / kSeeds, i % kSeeds});
      call.words = on_cpu.run(Cpu{}, call.job, call.seed, out.data());
      add_up(Cpu{}, out.data(), call.words, &call.checksum);
    }
  }
  if (emulated()) {
    // Threads that race to compile a kernel all do, which takes the emulator too long.
    const Buffer<float> results(device(), out.size());
    const Buffer<uint64_t> checksum(device(), 1);
    for (const Call& call : calls) {
      call.run(device(), results.data());
      add_up(device(), results.data(), call.words, checksum.data());
    }
  }
  std::vector<std::list<Lane>> lanes(kThreads);
  for (std::size_t i = 0; i < lanes.size() * kStreamsPerThread; ++i) {
    lanes[i % kThreads].emplace_back(device(), calls, plan.lengths.back(), plan.steps);
  }

  std::vector<Memory> memory;
  for (unsigned phase = 0, seed = 0; phase < Plan::kPhases; ++phase) {
    std::list<std::future<void>> threads;
    for (std::list<Lane>& own : lanes) {
      threads.push_back(std::async(std::launch::async, run_phase, std::cref(plan), std::ref(own),
                                   on_gpu(), seed++));
    }
    for (auto& thread : threads) thread.get();
    if (is_full) memory.push_back(Memory::in_use());
  }
  if (!is_full) return;

  std::cout << plan.calls() << " calls. MiB of the host and the GPU, after each quarter:\n";
  for (const Memory& each : memory) std::cout << each.host_mib << " " << each.device_mib << "\n";
  // The first quarter fills the pools. This allows under 23 bytes for each later call.
  constexpr int64_t kSlackMib = 16;
  EXPECT_LE(memory.back().host_mib, memory.front().host_mib + kSlackMib);
  EXPECT_LE(memory.back().device_mib, memory.front().device_mib + kSlackMib);
}

}  // namespace
}  // namespace monofold::test
