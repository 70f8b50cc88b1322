// Five jobs that hand-written kernels have got wrong, each at its first size and at awkward ones.
#include <array>
#include <numeric>

#include "support/inputs.hpp"
#include "support/jobs.hpp"
#include "support/stream.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(FoundingJobs);

template <class Check>
void for_each_type(Check check) {
  const auto check_named = [&]<class T>(T element) {
    SCOPED_TRACE(name_of(dtype_of<T>));
    check(element);
  };
  check_named(float{});
  check_named(double{});
  check_named(float16{});
  check_named(bfloat16{});
  check_named(std::int32_t{});
  check_named(std::int64_t{});
}

TEST_P(FoundingJobs, ArgmaxMarginOfEachRow) {
  for_each_type([&]<class T>(T /*element*/) {
    for (const std::size_t columns : {1024, 1001}) {
      const auto scores = random_values<T>(32 * columns, 100, 1000);
      const ExpectedMargins expected(scores, columns);
      const auto [index, margin] = margins_on(device(), scores, columns);
      EXPECT_EQ(index, expected.index);
      EXPECT_TRUE(same_bits(margin, expected.margin));
    }
  });
}

TEST_P(FoundingJobs, ArgmaxOfNegativeValuesAgainAndAgain) {
  for_each_type([&]<class T>(T /*element*/) {
    for (int call = 0; call < 5; ++call) {
      auto values = random_values<T>(16384, -1000, -10);
      values[10 + call] = rounded<T>(-2);
      EXPECT_EQ(argmax(device(), put(values).view()), 10 + call);
    }
  });
}

TEST_P(FoundingJobs, ColumnSumsOfAColumnMajorMatrix) {
  for_each_type([&]<class T>(T /*element*/) {
    std::vector<double> hundredths(2000);
    for (int i = 0; i < 2000; ++i) hundredths[i] = 0.01 * i;
    const auto values = rounded<T>(hundredths);
    const auto matrix = put(values);
    const auto columns = output<Total<T>>(20);
    const auto rows = output<Total<T>>(100);
    sum(device(), column_major(matrix.data(), {100, 20}), 0, columns.view());
    sum(device(), column_major(matrix.data(), {100, 20}), 1, rows.view());
    EXPECT_TRUE(same_bits(columns.read(), expected_sums(values, 20, 100, 1)));
    EXPECT_TRUE(same_bits(rows.read(), expected_sums(values, 100, 1, 100)));
  });
}

TEST_P(FoundingJobs, CumsumOfCountingNumbersInChunksOnSeveralStreams) {
  for_each_type([&]<class T>(T /*element*/) {
    std::vector<int> counting(512);
    std::iota(counting.begin(), counting.end(), 1);
    const auto values = rounded<T>(counting);
    const auto x = put(values);
    const auto sums = output<Total<T>>(512);
    const std::array streams{OwnStream(device()), OwnStream(device())};
    Accumulator accumulator("sum");
    std::size_t turn = 0;
    for (const int size : {128, 0, 8, 200, 176}) {
      const int64_t done = accumulator.count();
      accumulator.scan(streams[turn++ % 2].device(), view(x.data() + done, {size}),
                       view(sums.data() + done, {size}));
    }
    const auto scanned = sums.read();
    EXPECT_TRUE(same_bits(scanned, expected_cumsum(values)));
    if constexpr (!kHalf<T>) {
      for (int i = 0; i < 512; ++i) ASSERT_EQ(scanned[i], (i + 1) * (i + 2) / 2);
    }
  });
}

TEST_P(FoundingJobs, CumsumOverManyBlocks) {
  for_each_type([&]<class T>(T /*element*/) {
    const auto values = random_values<T>(70001);
    EXPECT_TRUE(same_bits(cumsum_on(device(), values), expected_cumsum(values)));
  });
}

// Rows of every length up to 70, and one that no block can hold.
template <class T, class Index>
void check_product(const Device& device) {
  HostCsr<T, Index> matrix;
  matrix.columns = 300;
  for (Index length = 0; length <= 70; ++length) {
    matrix.indptr.push_back(matrix.indptr.back() + (length == 40 ? 20001 : length));
  }
  matrix.data = random_values<T>(matrix.indptr.back());
  matrix.indices = random_values<Index>(matrix.indptr.back(), 0, 300, 1);
  const auto x = random_values<T>(300, -1, 1, 2);
  EXPECT_TRUE(same_bits(product_on(device, matrix, x), matrix.times(x)));
}

TEST_P(FoundingJobs, CsrMatrixTimesVector) {
  check_product<float, std::uint32_t>(device());
  check_product<float, std::int64_t>(device());
  check_product<double, std::int32_t>(device());
}

}  // namespace
}  // namespace monofold::test
