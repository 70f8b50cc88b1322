// The manual's C++ snippets. test_docs.py checks that each of them is here, or in an example.
#include <monofold/monofold.hpp>

#include <cmath>
#include <numeric>

#include "support/device_test.hpp"

namespace mf = monofold;

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Manual);
MONOFOLD_GPU_SUITE(ManualOnAGpu);

TEST_P(ManualOnAGpu, Introduction) {
  const int64_t rows = 2;
  const int64_t columns = 1000;
  const int64_t n = rows * columns;
  std::vector<float> rising(n);
  std::iota(rising.begin(), rising.end(), 0.0F);
  const auto input = put(rising);
  const auto indices = output<int64_t>(rows);
  const auto floats = output<float>(rows + 20);
  const float *scores = input.data(), *matrix = input.data(), *x = input.data();
  int64_t* index = indices.data();
  float *margin = floats.data(), *sums = floats.data() + rows;
  const Stream stream = nullptr;

  const mf::Cuda gpu{stream};  // or mf::Cpu{}; there is no handle to set up and no scratch to size

  mf::argmax_margin(gpu, mf::view(scores, {rows, columns}), /*axis=*/1, mf::view(index, {rows}),
                    mf::view(margin, {rows}));

  mf::sum(gpu, mf::column_major(matrix, {100, 20}), /*axis=*/0, mf::view(sums, {20}));

  const std::int64_t at = mf::argmax(gpu, mf::view(x, {n}));  // waits, and returns the value

  EXPECT_EQ(at, n - 1);
  EXPECT_EQ(indices.read(), (std::vector<int64_t>{999, 999}));
  EXPECT_EQ(floats.read()[0], 1);
  EXPECT_EQ(floats.read()[rows], 4950);
}

TEST_P(Manual, ReductionsAndScans) {
  const Device& gpu = device();
  const auto input = put<float>({1, 2, 6, 4, 4, 1});
  const auto results = output<float>(17);
  const auto x = input.view({2, 3});
  const auto part = [&](int first, const Dims& shape) {
    return view(results.data() + first, shape);
  };
  const auto variances = part(0, {2}), low = part(2, {3}), high = part(5, {3}), mean = part(8, {3});
  const auto out = part(11, {2, 3});

  mf::var(gpu, x, /*axis=*/1, variances, /*ddof=*/1);
  mf::reduce(gpu, {"min", "max", "mean"}, x, /*axis=*/0, {low, high, mean});

  mf::cumsum(gpu, x, /*axis=*/1, out, {.exclusive = true});

  EXPECT_TRUE(same_bits(results.read(), {7, 3, 1, 2, 1, 4, 4, 6, 2.5, 3, 3.5, 0, 1, 3, 0, 4, 8}));
}

TEST_P(Manual, SoftmaxAndTopK) {
  const Device& gpu = device();
  const int64_t rows = 1, vocabulary = 4, cols = 4, k = 2;
  const auto input = put<float>({-INFINITY, 3, -INFINITY, 3});
  const auto floats = output<float>(6);
  const auto places = output<int64_t>(2);
  const float* logits = input.data();
  float *probabilities = floats.data(), *values = floats.data() + vocabulary;
  int64_t* indices = places.data();

  mf::softmax(gpu, mf::view(logits, {rows, vocabulary}), /*axis=*/-1,
              mf::view(probabilities, {rows, vocabulary}));

  mf::top_k(gpu, mf::view(logits, {rows, cols}), k, /*axis=*/1, mf::view(values, {rows, k}),
            mf::view(indices, {rows, k}), mf::TopKMode::largest);

  EXPECT_TRUE(same_bits(floats.read(), {0, 0.5, 0, 0.5, 3, 3}));
  EXPECT_TRUE(same_bits(places.read(), {1, 3}));
}

TEST_P(Manual, SegmentsAndProducts) {
  const Device& device = this->device();
  const int64_t rows = 2, columns = 3;
  const auto input = put<float>({1, 2, 4});
  const auto integers = put<int>({0, 1, 3, /* the columns: */ 2, 0, 1});
  const auto results = output<float>(4);
  const auto x = input.view(), data = input.view();
  const auto offsets = integers.view({3}), indptr = integers.view({3}),
             indices = view(integers.data() + 3, {3});
  const auto sums = results.view({2}), out = view(results.data() + 2, {2});

  const auto segments = mf::Segments::from_offsets(device, offsets);
  mf::segment_reduce(device, "sum", x, segments, sums);

  const mf::CsrMatrix matrix(device, data, indices, indptr, {rows, columns});
  mf::spmv(device, matrix, x, out, /*alpha=*/1, /*beta=*/0);

  EXPECT_TRUE(same_bits(results.read(), {1, 6, 4, 10}));
}

TEST_P(Manual, Scatters) {
  const Device& device = this->device();
  const auto input = put<float>({1, 2, 3, 5, 4});
  const auto given = put<int>({2, 0, -1, 2, 0});
  const auto groups = output<float>(3);
  const auto results = output<float>(5);
  const auto x = input.view(), means = groups.view(), out = results.view();
  const auto ids = given.view();

  mf::scatter_reduce(device, "mean", x, ids, means, {.ignore = -1});
  mf::take(device, means, ids, out, {.ignore = -1});

  EXPECT_TRUE(same_bits(results.read(), {3, 3, 0, 3, 3}));
}

TEST_P(Manual, Chunks) {
  const Device& gpu = device();
  const auto values = put<float>({1, 2, 4, 8, 0});
  const auto first_chunk = values.view({2}), second_chunk = view(values.data() + 2, {2});
  const auto total = view(values.data() + 4, {});

  mf::Accumulator running("sum");
  running.update(gpu, first_chunk);
  running.scan(gpu, second_chunk, /*out=*/second_chunk);
  const std::string saved = running.save();
  mf::Accumulator::load(saved).result(gpu, total);

  EXPECT_TRUE(same_bits(values.read(), {1, 2, 7, 15, 15}));
}

}  // namespace
}  // namespace monofold::test
