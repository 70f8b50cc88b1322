// The C++ spelling of segments and of sparse conversions. The Python suite covers their kernels.
#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Ragged);

TEST_P(Ragged, SegmentsAreReducedAndScanned) {
  const auto x = put<float>({1, 2, 3, 4, 5});
  const auto offsets = put<uint32_t>({0, 2, 2, 5});
  const auto segments = Segments::from_offsets(device(), offsets.view());
  const auto sums = output<float>(3);
  segment_reduce(device(), "sum", x.view(), segments, sums.view(), /*empty=*/-1);
  EXPECT_TRUE(same_bits(sums.read(), {3, -1, 12}));
  segment_scan(device(), "sum", x.view(), segments, x.view(), {.reverse = true});
  EXPECT_TRUE(same_bits(x.read(), {3, 2, 12, 9, 5}));
}

TEST_P(Ragged, IdsComeInAnyOrder) {
  const auto x = put<float>({7, 0, 7});
  const auto ids = put<int8_t>({1, 0, 1});
  segment_softmax(device(), x.view(), Segments::from_ids(device(), ids.view(), 2), x.view());
  EXPECT_TRUE(same_bits(x.read(), {0.5, 1, 0.5}));
  EXPECT_THROW(Segments::from_ids(device(), ids.view(), 1), ValueError);
}

TEST_P(Ragged, RowsAreScatteredAndTaken) {
  const auto x = put<float>({1, 2, 4, 8});
  const auto ids = put<int>({2, -1, 0, 2});
  const auto sums = output<float>(3);
  scatter_reduce(device(), "sum", x.view(), ids.view(), sums.view(), {.ignore = -1});
  EXPECT_TRUE(same_bits(sums.read(), {4, 0, 9}));
  take(device(), sums.view(), ids.view(), x.view(), {.ignore = -1});
  EXPECT_TRUE(same_bits(x.read(), {9, 0, 4, 9}));
  EXPECT_THROW(scatter_reduce(device(), "sum", x.view(), ids.view(), sums.view()), ValueError);
}

TEST_P(Ragged, SegmentsLieAlongAnyAxis) {
  const auto x = put<float>({1, 2, 3, 10, 20, 30});
  const auto given = put<int>({2, 1});
  const auto segments = Segments::from_lengths(device(), given.view()).along(1);
  const auto sums = output<float>(4);
  segment_reduce(device(), "sum", x.view({2, 3}), segments, sums.view({2, 2}));
  EXPECT_TRUE(same_bits(sums.read(), {3, 3, 30, 30}));
  const auto lengths = output<int64_t>(2);
  segments.lengths(device(), lengths.view());
  EXPECT_TRUE(same_bits(lengths.read(), {2, 1}));
}

TEST_P(Ragged, EachSegmentOfARecurrenceHasItsOwnStart) {
  const auto a = put<float>({2, 2, 2});
  const auto b = put<float>({1, 1, 1});
  const auto lengths = put<int>({2, 1});
  const auto initial = put<float>({1, 10});
  const auto out = output<float>(3);
  segment_recurrence(device(), a.view(), b.view(), Segments::from_lengths(device(), lengths.view()),
                     out.view(), initial.view());
  EXPECT_TRUE(same_bits(out.read(), {3, 7, 21}));
}

TEST_P(Ragged, ATransposeSeesNewValues) {
  const auto data = put<double>({4, 2, 3});
  const auto row = put<int>({1, 0, 0});
  const auto col = put<int>({1, 0, 1});
  const auto matrix = CsrMatrix::from_coo(device(), data.view(), row.view(), col.view(), {2, 2});
  const auto x = put<double>({1, 10});
  const auto y = output<double>(2);
  spmv(device(), matrix.transposed(device()), x.view(), y.view());
  EXPECT_TRUE(same_bits(y.read(), {2, 43}));

  const auto other = put<double>({-4, 2, 3});
  const CsrMatrix changed = matrix.with_data(device(), other.view());
  spmv(device(), changed.transposed(device()).packed(device()), x.view(), y.view(),
       Semiring::min_plus);
  EXPECT_TRUE(same_bits(y.read(), {3, 4}));
}

}  // namespace
}  // namespace monofold::test
