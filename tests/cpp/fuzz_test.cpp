// A random call, perhaps with spoilt arguments, either throws an Error and writes nothing, or
// writes just its outputs, with the bits that one CPU thread gives on dense copies of its arrays.
//
// Each seed makes one call. MONOFOLD_SLOW_TESTS takes fifty times as many, and MONOFOLD_FUZZ_SEEDS
// any number. With MONOFOLD_FUZZ_FIRST_SEED, several processes can share them.
#include <monofold/detail/plan/tuning.hpp>

#include <map>

#include "support/device_test.hpp"
#include "support/random_call.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Fuzz);

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr int64_t kHuge = int64_t{1} << 62;

int64_t wild_number(Random& random) {
  return random.of<int64_t>({-33, -2, -1, 0, 1, 2, 4097, (1LL << 38) + 1, kLowest, kHighest});
}

// These leave a view that no memory could hold.
void make_impossible(Random& random, Strided& array) {
  const int64_t how = random.below(4);
  if (how == 0) array.dtype = static_cast<DType>(random.of({detail::kDTypeCount, 255}));
  if (how == 1) array.byte_strides.push_back(0);
  if (how == 2) array.shape.push_back(random.of<int64_t>({-1, kLowest, kHuge, kHighest}));
  if (how == 2) array.byte_strides.push_back(0);
  if (how == 3) {
    array.shape = {3};
    array.byte_strides = {random.of<int64_t>({kHuge, -kHuge, -(1LL << 50), kLowest, kHighest})};
  }
}

Dims spoilt_shape(Random& random, Dims shape) {
  if (shape.size() == 0 || random.one_in(3)) {
    shape.push_back(random.below(3));
  } else if (random.one_in(3)) {
    shape = Dims(std::span(shape.begin() + 1, shape.end()));
  } else {
    int64_t& extent = shape[static_cast<int>(random.below(shape.size()))];
    extent = random.of<int64_t>({0, 1, std::abs(extent - 1), extent + 1});
  }
  return shape;
}

// Puts `out` in the memory of another array, if that has room.
void overlap(Random& random, Strided& out, const Strided& other) {
  if (size_of(out.dtype) == size_of(other.dtype) && out.shape == other.shape && random.one_in(2)) {
    out = {out.dtype, out.shape, other.byte_strides, other.offset, other.memory};
  } else if (const int64_t room = std::ssize(*other.memory) - std::ssize(*out.memory); room >= 0) {
    out.offset += random.of<int64_t>({0, room});
    out.memory = other.memory;
  }
}

// Returns whether the call has to be refused.
bool spoil(Random& random, RandomCall& call) {
  const auto any = [&](std::vector<Strided>& arrays) -> Strided& {
    return arrays[random.below(std::ssize(arrays))];
  };
  Strided& array = any(random.one_in(2) ? call.inputs : call.outputs);
  const int axis = static_cast<int>(random.below(std::max(array.shape.size(), 1)));
  switch (random.below(9)) {
    case 0:
      call.number = wild_number(random);
      break;
    case 1:
      array = Strided::random(random, static_cast<DType>(random.below(detail::kDTypeCount)),
                              array.shape);
      break;
    case 2:
      array = Strided::random(random, array.dtype, spoilt_shape(random, array.shape));
      break;
    case 3:
    case 4: {
      Strided& out = any(call.outputs);
      overlap(random, out, Strided(array));
      break;
    }
    case 5:
      // A stride that is never taken may be anything.
      if (axis < array.shape.size())
        array.byte_strides[axis] = array.shape[axis] > 1 ? 0 : wild_number(random);
      break;
    case 6:
      if (Bytes elements = array.read(); !elements.empty() && array.dtype != DType::boolean) {
        const int size = std::min(size_of(array.dtype), 8);
        const int64_t number = wild_number(random);
        std::memcpy(&elements[random.below(std::ssize(elements) / size) * size], &number, size);
        array.write(elements);
      }
      break;
    case 7:
      if (call.ops.empty()) break;
      call.ops.resize(random.of<std::size_t>({0, call.ops.size() + 1, 9}), call.ops[0]);
      return true;
    default:
      make_impossible(random, array);
      return true;
  }
  return false;
}

// Runs the call on copies of its memory, which then replace that. Returns the error, if any.
std::optional<std::string> run_on(const Device& device, const RandomCall& call) {
  std::map<Bytes*, Buffer<unsigned char>> copies;
  const auto view_of = [&](const Strided& array) {
    const auto& copy = copies.try_emplace(array.memory.get(), device, *array.memory).first->second;
    return OutputView(copy.data() + array.offset, array.dtype, array.shape, array.byte_strides);
  };
  std::optional<std::string> error;
  try {
    Given given{device, call.ops, {}, {}, call.number};
    for (const Strided& input : call.inputs) given.in.push_back(view_of(input));
    for (const Strided& output : call.outputs) given.out.push_back(view_of(output));
    call.run(given);
  } catch (const ValueError& refusal) {
    error = refusal.what();
  } catch (const TypeError& refusal) {
    error = refusal.what();
  }
  for (auto& [memory, copy] : copies) *memory = copy.read();
  return error;
}

std::vector<Bytes> memory_of(const RandomCall& call) {
  std::vector<Bytes> all;
  for (const Strided& input : call.inputs) all.push_back(*input.memory);
  for (const Strided& output : call.outputs) all.push_back(*output.memory);
  return all;
}

void restore(const RandomCall& call, const std::vector<Bytes>& memory) {
  auto next = memory.begin();
  for (const Strided& input : call.inputs) *input.memory = *next++;
  for (const Strided& output : call.outputs) *output.memory = *next++;
}

// Its outputs start with other bits, so that an element that neither call writes is noticed.
RandomCall on_dense_copies(RandomCall call) {
  for (Strided& input : call.inputs) input = Strided::dense(input.dtype, input.shape, input.read());
  for (Strided& output : call.outputs) {
    Bytes elements = output.read();
    if (!call.reads_outputs) std::ranges::fill(elements, 0xa5);
    output = Strided::dense(output.dtype, output.shape, std::move(elements));
  }
  return call;
}

void choose_cpu_settings(Random& random, std::string_view widest) {
  set_num_threads(random.of({1, 2, 5}));
  detail::tuning().cpu_task_length = random.of({256, 4096});
  set_cpu_isa(
      random.of<std::string_view>({"baseline", widest == "avx512" ? "avx2" : widest, widest}));
}

void check_call(const Device& device, uint64_t seed, std::string_view widest, int& accepted) {
  Random random(seed);
  RandomCall call = RandomCall::make(random, device.cuda() == nullptr);
  const bool is_spoilt = random.one_in(2);
  const bool must_be_refused = is_spoilt && spoil(random, call);
  choose_cpu_settings(random, widest);

  const std::vector<Bytes> before = memory_of(call);
  const bool streams = device.cuda() != nullptr && call.may_stream && random.one_in(3);
  const std::optional<std::string> error =
      run_on(streams ? Device(ThroughCuda{.memory = 1 << 18}) : device, call);
  const std::vector<Bytes> after = memory_of(call);
  if (error) {
    ASSERT_TRUE(is_spoilt) << *error;
    ASSERT_TRUE(after == before) << "it wrote, and then threw: " << *error;
    return;
  }
  ASSERT_FALSE(must_be_refused);
  ++accepted;

  restore(call, before);
  const RandomCall plain = on_dense_copies(call);
  set_num_threads(1);
  set_cpu_isa("baseline");
  detail::tuning() = {};
  ASSERT_EQ(run_on(Cpu{}, plain), std::nullopt);
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    call.outputs[i].write(*plain.outputs[i].memory);
  }
  ASSERT_TRUE(after == memory_of(call)) << "it wrote other bits, or in other places";
}

int number_in(const char* variable, int usually) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr ? std::stoi(chosen) : usually;
}

int count_seeds(int usually) { return number_in("MONOFOLD_FUZZ_SEEDS", usually); }

TEST_P(Fuzz, ACallIsRightOrRefused) {
  const bool is_slow = std::getenv("MONOFOLD_SLOW_TESTS") != nullptr;
  if (emulated() && !is_slow) GTEST_SKIP() << "slow: set MONOFOLD_SLOW_TESTS=1";
  // On a GPU nearly every call compiles a kernel.
  const int seeds = count_seeds((on_gpu() ? 20 : 1500) * (is_slow ? 50 : 1));
  const int threads = get_num_threads();
  const std::string_view widest = get_cpu_isa();
  int accepted = 0;
  const int first = number_in("MONOFOLD_FUZZ_FIRST_SEED", 0);
  for (int seed = first; seed < first + seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    ASSERT_NO_THROW(check_call(device(), seed, widest, accepted));
  }
  set_num_threads(threads);
  set_cpu_isa(widest);
  EXPECT_GT(accepted, seeds / 3);
  EXPECT_LT(accepted, seeds);
}

// With the checksum that it would have, had it been saved so.
std::string sealed(std::string body) {
  uint32_t crc = ~0U;
  for (const char byte : body) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
  }
  crc = ~crc;
  return body.append(reinterpret_cast<const char*>(&crc), sizeof(crc));
}

std::string forged(Random& random, std::string saved) {
  saved.resize(saved.size() - sizeof(uint32_t));
  const auto at = static_cast<std::size_t>(random.below(std::ssize(saved)));
  const auto width = random.of<std::size_t>({1, 4, 8});
  const int64_t number = random.one_in(4) ? kHuge - random.below(9) : wild_number(random);
  saved.replace(at, random.one_in(9) ? random.of<std::size_t>({0, saved.size()}) : width,
                reinterpret_cast<const char*>(&number), width);
  return sealed(saved);
}

TEST(SavedAccumulator, AForgedOneIsRefusedOrGoesOn) {
  const std::array<Op, 2> ops{"sum", "argmax_margin"};
  const std::vector<float> values(15, 1);
  const auto chunk = view(values.data(), {5, 3});
  std::array<float, 3> totals{};
  std::array<int64_t, 3> indices{};
  std::array<float, 3> margins{};
  const std::array<OutputView, 3> outputs{view(totals.data(), {3}), view(indices.data(), {3}),
                                          view(margins.data(), {3})};
  Accumulator original(ops);
  original.update(Cpu{}, chunk);

  const int seeds = count_seeds(3000);
  int accepted = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    const std::string saved = forged(random, original.save());
    try {
      Accumulator loaded = Accumulator::load(saved);
      // What claims an earlier version is saved as today's, with another checksum.
      const auto contents = [](const std::string& all) { return all.substr(12, all.size() - 16); };
      ASSERT_EQ(contents(loaded.save()), contents(saved)) << "seed " << seed;
      const int64_t count = loaded.count();
      Accumulator later(ops, loaded.offset() + count);
      later.update(Cpu{}, chunk);
      loaded.merge(later);
      loaded.update(Cpu{}, chunk);
      ASSERT_EQ(loaded.count(), count + 10) << "seed " << seed;
      loaded.result(Cpu{}, outputs);
      ++accepted;
    } catch (const ValueError&) {
      continue;
    } catch (const TypeError&) {
      continue;
    }
  }
  EXPECT_GT(accepted, seeds / 10);
  EXPECT_LT(accepted, seeds);
}

}  // namespace
}  // namespace monofold::test
