// Calls with operators of the user's own. Their shapes are spread over the kernels.
#include "compose.hpp"
#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(OwnOperator);

// Sequences along the middle of three axes. Their elements are `step` apart along the last axis,
// from `offset` on.
struct Shape {
  std::size_t outer;
  std::size_t length;
  std::size_t inner = 1;
  std::size_t offset = 0;
  std::size_t step = 1;
};

class Sequences {
 public:
  Sequences(const Device& device, const Shape& shape)
      : device_(device),
        shape_(shape),
        host_(Pairs::random(shape.offset + shape.outer * shape.length * shape.inner * shape.step)),
        factors_(device, host_.integers),
        summands_(device, host_.floats),
        trace_(__FILE__, __LINE__,
               testing::Message() << shape.outer << " x " << shape.length << " x " << shape.inner) {
  }

  void check_reduction() const {
    const Buffer<uint32_t> terms(device_, count());
    const Buffer<float> totals(device_, count());
    const Dims shape{shape_.outer, shape_.inner};
    reduce(device_, kCompose, views(), 1, std::tuple(terms.view(shape), totals.view(shape)));

    Pairs expected;
    for (std::size_t i = 0; i < count(); ++i) expected.append(prefixes(i, false), shape_.length);
    EXPECT_TRUE(same_bits(terms.read(), expected.integers));
    EXPECT_TRUE(same_bits(totals.read(), expected.floats));
  }

  void check_scan(const ScanOptions& options) const {
    const std::size_t length = shape_.length;
    const Buffer<uint32_t> terms(device_, count() * length);
    const Buffer<float> totals(device_, count() * length);
    const Dims shape{shape_.outer, length, shape_.inner};
    scan(device_, kCompose, views(), 1, std::tuple(terms.view(shape), totals.view(shape)), options);

    Pairs expected{std::vector<uint32_t>(terms.size()), std::vector<float>(terms.size())};
    for (std::size_t i = 0; i < count(); ++i) {
      const Pairs own = prefixes(i, options.reverse);
      for (std::size_t k = 0; k < length; ++k) {
        expected.integers[place(i, k, options.reverse)] = own.integers[k + !options.exclusive];
        expected.floats[place(i, k, options.reverse)] = own.floats[k + !options.exclusive];
      }
    }
    EXPECT_TRUE(same_bits(terms.read(), expected.integers));
    EXPECT_TRUE(same_bits(totals.read(), expected.floats));
  }

 private:
  std::size_t count() const { return shape_.outer * shape_.inner; }

  std::size_t place(std::size_t sequence, std::size_t k, bool reverse) const {
    const auto [outer, length, inner, offset, step] = shape_;
    return (sequence / inner * length + (reverse ? length - 1 - k : k)) * inner + sequence % inner;
  }

  Pairs prefixes(std::size_t sequence, bool reverse) const {
    Pairs elements;
    for (std::size_t k = 0; k < shape_.length; ++k) {
      elements.append(host_, shape_.offset + place(sequence, k, reverse) * shape_.step);
    }
    return composed_prefixes(elements);
  }

  std::tuple<View<uint32_t>, View<float>> views() const {
    const auto [outer, length, inner, offset, step] = shape_;
    const Dims shape{outer, length, inner};
    const Dims strides{length * inner * step, inner * step, step};
    return {view(factors_.data() + offset, shape, strides),
            view(summands_.data() + offset, shape, strides)};
  }

  Device device_;
  Shape shape_;
  Pairs host_;
  Buffer<uint32_t> factors_;
  Buffer<float> summands_;
  testing::ScopedTrace trace_;
};

void check_reductions(const Device& device, std::initializer_list<Shape> shapes) {
  for (const Shape& shape : shapes) Sequences(device, shape).check_reduction();
}

TEST_P(OwnOperator, ReducesRows) {
  for (const std::size_t offset : {0U, 1U}) {
    check_reductions(device(), {{37, 60, 1, offset}, {900, 128, 1, offset}, {2, 70004, 1, offset}});
  }
  check_reductions(device(), {{3, 0}, {37, 61, 1, 0, 3}, {1, 30001, 1, 0, 2}});
}

TEST_P(OwnOperator, ReducesShortRows) {
  check_reductions(device(), {{20001, 7}, {4200, 32}, {1400, 101}, {700, 16, 12}, {1, 9, 15001}});
}

TEST_P(OwnOperator, ReducesColumns) {
  check_reductions(device(), {{2, 21, 132}, {2, 700, 33}, {1, 50011, 3}, {1, 450, 301}});
}

TEST_P(OwnOperator, Scans) {
  for (const Shape& shape :
       {Shape{2, 9001}, {301, 7}, {20, 70}, {3, 40, 50}, {1, 900, 35}, {1, 5000, 3}}) {
    const Sequences sequences(device(), shape);
    sequences.check_scan({});
    sequences.check_scan({.exclusive = true, .reverse = true});
  }
}

TEST_P(OwnOperator, FoldsSeveralAxesInTheirOrder) {
  const Pairs host = Pairs::random(6 * 9 * 5 * 8);
  const auto factors = put(host.integers);
  const auto summands = put(host.floats);
  const Dims shape{6, 9, 5, 8};
  const auto terms = output<uint32_t>(9 * 8);
  const auto totals = output<float>(9 * 8);
  reduce(device(), kCompose, std::tuple(factors.view(shape), summands.view(shape)), {0, 2},
         std::tuple(terms.view({9, 8}), totals.view({9, 8})));

  Pairs expected;
  for (std::size_t i = 0; i < 9 * 8; ++i) {
    Pairs elements;
    for (std::size_t k = 0; k < 6 * 5; ++k) {
      elements.append(host, k / 5 * 360 + i / 8 * 40 + k % 5 * 8 + i % 8);
    }
    expected.append(composed_prefixes(elements), 6 * 5);
  }
  EXPECT_TRUE(same_bits(terms.read(), expected.integers));
  EXPECT_TRUE(same_bits(totals.read(), expected.floats));
}

// All columns have the same elements.
void check_segments(const Device& device, std::size_t columns, bool by_ids) {
  const std::vector<int> lengths{3, 0, 70, 9000, 1, 300, 32};
  std::vector<int> ids;
  for (std::size_t i = 0; i < lengths.size(); ++i) ids.insert(ids.end(), lengths[i], i);
  const Pairs host = Pairs::random(ids.size());
  Pairs rows, totals, prefixes;
  for (std::size_t i = 0; i < ids.size() * columns; ++i) rows.append(host, i / columns);
  std::size_t first = 0;
  for (const std::size_t length : lengths) {
    Pairs elements;
    for (std::size_t k = 0; k < length; ++k) elements.append(host, first + k);
    const Pairs own = composed_prefixes(elements, first);
    for (std::size_t i = 0; i < length * columns; ++i) prefixes.append(own, i / columns + 1);
    for (std::size_t i = 0; i < columns; ++i) totals.append(own, length);
    first += length;
  }

  const Buffer<int> source(device, by_ids ? ids : lengths);
  const Segments segments = by_ids ? Segments::from_ids(device, source.view(), std::ssize(lengths))
                                   : Segments::from_lengths(device, source.view());
  const Buffer<uint32_t> factors(device, rows.integers);
  const Buffer<float> summands(device, rows.floats);
  const Buffer<uint32_t> terms(device, totals.integers.size());
  const Buffer<float> sums(device, totals.floats.size());
  const auto x = std::tuple(factors.view({first, columns}), summands.view({first, columns}));
  const Dims shape{lengths.size(), columns};
  segment_reduce(device, kCompose, x, segments, std::tuple(terms.view(shape), sums.view(shape)));
  EXPECT_TRUE(same_bits(terms.read(), totals.integers));
  EXPECT_TRUE(same_bits(sums.read(), totals.floats));
  segment_scan(device, kCompose, x, segments, x);
  EXPECT_TRUE(same_bits(factors.read(), prefixes.integers));
  EXPECT_TRUE(same_bits(summands.read(), prefixes.floats));
}

TEST_P(OwnOperator, FoldsSegments) {
  for (const std::size_t columns : {1U, 3U, 8U}) check_segments(device(), columns, false);
  check_segments(device(), 1, true);
}

TEST_P(OwnOperator, TakesChunks) {
  constexpr std::size_t kLength = 30'001;
  const Pairs host = Pairs::random(kLength);
  const auto factors = put(host.integers);
  const auto summands = put(host.floats);
  const auto chunk = [&](std::size_t begin, std::size_t end) {
    return std::array<InputView, 2>{view(factors.data() + begin, {end - begin}),
                                    view(summands.data() + begin, {end - begin})};
  };
  Accumulator later = accumulator(kCompose, 333);
  later.update(device(), chunk(333, kLength - 2));
  Accumulator running = accumulator(kCompose);
  running.update(device(), chunk(0, 333));
  running.merge(later);
  Accumulator resumed = accumulator(kCompose);
  resumed.restore(running.save());

  const auto terms = output<uint32_t>(2);
  const auto totals = output<float>(2);
  const std::array<OutputView, 2> out{terms.view(), totals.view()};
  resumed.scan(device(), chunk(kLength - 2, kLength), out);
  Pairs expected;
  for (const std::size_t i : {kLength - 1, kLength}) expected.append(composed_prefixes(host), i);
  EXPECT_TRUE(same_bits(terms.read(), expected.integers));
  EXPECT_TRUE(same_bits(totals.read(), expected.floats));
}

// nvcc takes such a lambda only in a function that has a public name.
void scan_with_a_lambda(const Device& device, float missing, const View<bfloat16>& x,
                        const View<float>& out) {
  const auto latest = [missing] __host__ __device__(float a, float b) {
    return b == missing ? a : b;
  };
  scan(device, monoid(latest, missing), x, 0, out);
}

TEST_P(OwnOperator, IsMadeOfALambdaThatCaptures) {
  const auto x = put(rounded<bfloat16>(std::vector<float>{-1, 4, -1, -1, 2.5, -1}));
  const auto filled = output<float>(6);
  scan_with_a_lambda(device(), -1, x.view(), filled.view());
  EXPECT_EQ(filled.read(), (std::vector<float>{-1, 4, 4, 4, 2.5, 2.5}));
}

}  // namespace
}  // namespace monofold::test
