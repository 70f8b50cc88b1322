// Indices may be int32 wherever they fit.
#include <algorithm>
#include <numeric>

#include "support/device_test.hpp"
#include "support/inputs.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Int32Indices);

// Where the first largest of each prefix is.
std::vector<int32_t> running_argmax(const std::vector<float>& values) {
  std::vector<int32_t> places;
  for (int32_t best = 0, i = 0; i < std::ssize(values); ++i) {
    if (values[i] > values[best]) best = i;
    places.push_back(best);
  }
  return places;
}

TEST_P(Int32Indices, ComeFromReductions) {
  const auto x = put<float>({1, 5, 3, NAN, NAN, NAN});
  const auto at = output<int32_t>(3);
  reduce(device(), "nanargmax", x.view({2, 3}), 1, at.view({2}));
  EXPECT_TRUE(same_bits(at.read(), {1, -1, poison<int32_t>(1)[0]}));
  const auto wide = output<int64_t>(1);
  const auto margin = output<float>(1);
  reduce(device(), {"argmax", "argmin_margin"}, x.view({3}), 0,
         {wide.view(), at.view({1}), margin.view()});
  EXPECT_TRUE(same_bits(wide.read(), {1}));
  EXPECT_TRUE(same_bits(at.read(), {0, -1, poison<int32_t>(1)[0]}));
  EXPECT_TRUE(same_bits(margin.read(), {2}));
}

TEST_P(Int32Indices, ComeFromScansAndAccumulators) {
  const auto host = random_values<float>(20'001, -1000, 1000);
  const std::vector<int32_t> expected = running_argmax(host);
  const auto x = put(host);
  const auto whole = output<int32_t>(host.size());
  scan(device(), "argmax", x.view(), 0, whole.view());
  EXPECT_TRUE(same_bits(whole.read(), expected));

  Accumulator running("argmax");
  const auto chunks = output<int32_t>(host.size());
  running.scan(device(), x.view({5}), chunks.view({5}));
  running.scan(device(), view(x.data() + 5, {host.size() - 5}),
               view(chunks.data() + 5, {host.size() - 5}));
  EXPECT_TRUE(same_bits(chunks.read(), expected));
  const auto last = output<int32_t>(1);
  running.result(device(), last.view({}));
  EXPECT_TRUE(same_bits(last.read(), {expected.back()}));
}

TEST_P(Int32Indices, ComeFromSegments) {
  const auto x = put<float>({1, 2, 3, 5, 4});
  const auto segments = Segments::from_offsets(device(), put<int32_t>({0, 2, 2, 5}).view());
  const auto at = output<int32_t>(3);
  segment_reduce(device(), "argmax", x.view(), segments, at.view());
  EXPECT_TRUE(same_bits(at.read(), {1, -1, 3}));
  const auto running = output<int32_t>(5);
  segment_scan(device(), "argmax", x.view(), segments, running.view());
  EXPECT_TRUE(same_bits(running.read(), {0, 1, 2, 3, 3}));
  const auto by_ids = Segments::from_ids(device(), put<int8_t>({2, 0, 0, 2, 0}).view(), 3);
  segment_reduce(device(), "argmax", x.view(), by_ids, at.view(), /*empty=*/-7);
  EXPECT_TRUE(same_bits(at.read(), {4, -7, 3}));
}

TEST_P(Int32Indices, ComeFromTopK) {
  // A GPU keeps a list in registers for the first three, and selects for the last.
  for (const auto& [length, k] : {std::pair{9, 1}, {64, 3}, {64, 4}, {30'001, 50}}) {
    const auto host = random_values<float>(length, -1000, 1000);
    std::vector<int32_t> order(host.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t i) { return std::pair{-host[i], i}; });
    order.resize(k);
    const auto x = put(host);
    const auto values = output<float>(k);
    const auto indices = output<int32_t>(k);
    top_k(device(), x.view(), k, 0, values.view(), indices.view());
    EXPECT_TRUE(same_bits(indices.read(), order)) << k;
  }
}

TEST_P(Int32Indices, AreRefusedWhereOneMightNotFit) {
  constexpr int64_t kLong = (int64_t{1} << 31) + 1;
  const auto x = put<float>({1});
  const auto value = output<float>(1);
  const auto at = output<int32_t>(1);
  const auto repeated = view(x.data(), {kLong}, {0});
  const auto refuses = [](const auto& call) {
    try {
      call();
    } catch (const ValueError& error) {
      return std::string_view(error.what()).find("every index into 2147483649") !=
             std::string::npos;
    }
    return false;
  };
  const auto as_long = view(at.data(), {kLong}, {0});
  const auto segments = Segments::from_offsets(device(), put<int64_t>({0, kLong}).view());
  EXPECT_TRUE(refuses([&] { argmax(device(), repeated, 0, at.view()); }));
  EXPECT_TRUE(refuses([&] { scan(device(), "argmax", repeated, 0, as_long); }));
  EXPECT_TRUE(refuses([&] { segment_reduce(device(), "argmax", repeated, segments, at.view()); }));
  EXPECT_TRUE(refuses([&] { top_k(device(), repeated, 1, 0, value.view(), at.view()); }));
  Accumulator running("argmax");
  running.update(device(), x.view());
  EXPECT_TRUE(refuses([&] {
    running.scan(device(), view(x.data(), {kLong - 1}, {0}), view(at.data(), {kLong - 1}, {0}));
  }));
  EXPECT_THROW(argmax(device(), x.view(), 0, output<uint32_t>(1).view()), TypeError);
  EXPECT_TRUE(same_bits(at.read(), poison<int32_t>(1)));
  // With no sequences, the longest axis that fits costs nothing.
  argmax(device(), view(x.data(), {0, kLong - 1}, {0, 0}), 1, at.view({0}));
}

}  // namespace
}  // namespace monofold::test
