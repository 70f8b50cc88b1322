// A wrong argument gets an error that names it, and nothing is written.
#include <functional>

#include "support/device_test.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Errors);
MONOFOLD_GPU_SUITE(GpuErrors);

template <class Expected>
testing::AssertionResult refuses(const std::function<void()>& call, const std::string& words) {
  try {
    call();
  } catch (const Expected& error) {
    return testing::AssertionResult(std::string(error.what()).find(words) != std::string::npos)
           << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

#define EXPECT_REFUSED(call, Expected, words) EXPECT_TRUE(refuses<Expected>([&] { call; }, words))

TEST(Views, RefuseWhatCannotBeAnArray) {
  float x = 0;
  EXPECT_REFUSED(view(&x, {-1}), ValueError, "negative extent");
  EXPECT_REFUSED(view(&x, {1, 1}, {1}), ValueError, "differ in length");
  EXPECT_REFUSED(view(&x, {1LL << 40, 1LL << 40}), ValueError, "too large");
  EXPECT_REFUSED(view(static_cast<float*>(nullptr), {1}), ValueError, "null pointer");
  EXPECT_REFUSED(Dims(std::vector(33, 1)), ValueError, "at most 32 axes");
  EXPECT_REFUSED(Op("total"), ValueError, "total");
}

TEST_P(Errors, OfReductions) {
  const auto x = put(std::vector<float>(6, 1));
  const auto out = output<float>(3);
  const auto index = output<int64_t>(3);
  const auto matrix = x.view({3, 2});
  EXPECT_REFUSED(sum(device(), matrix, 2, out.view()), AxisError, "axis 2");
  EXPECT_REFUSED(sum(device(), matrix, {1, -1}, out.view()), ValueError, "twice");
  EXPECT_REFUSED(sum(device(), matrix, 0, out.view()), ValueError, "out has shape");
  EXPECT_REFUSED(sum(device(), matrix, 1, view(out.data(), {3}, {0})), ValueError, "out");
  EXPECT_REFUSED(sum(device(), matrix, 1, x.view({3})), ValueError, "overlaps x");
  EXPECT_REFUSED(argmax(device(), matrix, 1, out.view()), TypeError, "int64");
  EXPECT_REFUSED(argmax(device(), x.view({3, 0}), 1, index.view()), ValueError, "length 1");
  EXPECT_REFUSED(argmax_margin(device(), x.view({3, 1}), 1, index.view(), out.view()), ValueError,
                 "length 2");
  EXPECT_REFUSED(argmax_margin(device(), matrix, 1, index.view(), out.view({2})), ValueError,
                 "margin has shape");
  EXPECT_TRUE(same_bits(out.read(), poison<float>(3)));
  EXPECT_EQ(index.read(), poison<int64_t>(3));
  EXPECT_EQ(x.read(), std::vector<float>(6, 1));
}

TEST_P(Errors, OfScans) {
  const auto x = put(std::vector<float>(6, 1));
  const auto out = output<float>(6);
  EXPECT_REFUSED(cumsum(device(), x.view(), 1, out.view()), AxisError, "axis 1");
  EXPECT_REFUSED(cumsum(device(), x.view(), out.view({5})), ValueError, "out has shape");
  EXPECT_REFUSED(cumsum(device(), x.view({5}), view(x.data() + 1, {5})), ValueError, "overlaps");

  Accumulator accumulator("sum");
  EXPECT_REFUSED(accumulator.scan(device(), x.view(), out.view({5})), ValueError, "out has shape");
  EXPECT_EQ(accumulator.count(), 0);
  EXPECT_TRUE(same_bits(out.read(), poison<float>(6)));
  EXPECT_EQ(x.read(), std::vector<float>(6, 1));
}

TEST_P(Errors, OfAModeThatIsNone) {
  const auto x = put<float>({1, 2});
  const auto best = output<float>(1);
  const auto index = output<int64_t>(1);
  const auto mode = static_cast<TopKMode>(2);
  EXPECT_REFUSED(top_k(device(), x.view(), 1, 0, best.view(), index.view(), mode), ValueError,
                 "mode is 2");
}

TEST_P(Errors, OfSparseMatrices) {
  const auto data = put<float>({1, 2, 3});
  const auto build = [&](const std::vector<int>& indices, const std::vector<int>& indptr) {
    const CsrMatrix matrix(device(), data.view(), put(indices).view(), put(indptr).view(), {2, 3});
  };
  EXPECT_REFUSED(build({0, 3, 1}, {0, 2, 3}), ValueError, "indices[1] is 3");
  EXPECT_REFUSED(build({0, -1, 1}, {0, 2, 3}), ValueError, "indices[1] is -1");
  EXPECT_REFUSED(build({0, 1}, {0, 2, 3}), ValueError, "indices has 2 entries");
  EXPECT_REFUSED(build({0, 1, 2}, {1, 2, 3}), ValueError, "indptr[0] is 1");
  EXPECT_REFUSED(build({0, 1, 2}, {0, 2, 4}), ValueError, "indptr[2] is 4");
  EXPECT_REFUSED(build({0, 1, 2}, {0, 3}), ValueError, "indptr has 2");

  const auto indices = put<int>({0, 1, 2});
  const auto indptr = put<int>({0, 2, 3});
  const CsrMatrix matrix(device(), data.view(), indices.view(), indptr.view(), {2, 3});
  const auto out = output<float>(2);
  EXPECT_REFUSED(spmv(device(), matrix, data.view({2}), out.view()), ValueError, "x has shape");
  EXPECT_REFUSED(spmv(device(), matrix, indices.view(), out.view()), TypeError, "x has dtype");
  EXPECT_TRUE(same_bits(out.read(), poison<float>(2)));
}

TEST_P(GpuErrors, OfAnOwnOperatorThatNvccHasNotCompiled) {
  const auto x = put<int>({1, 2});
  const auto real = put<float>({1, 2});
  const auto out = output<int>(1);
  const auto add = monoid(std::plus<>{}, 0);
  EXPECT_REFUSED(reduce(device(), add, x.view(), 0, out.view({})), ValueError,
                 "that nvcc compiles");
  EXPECT_REFUSED(reduce(device(), add, real.view(), 0, out.view({})), TypeError, "op takes int32");
  EXPECT_TRUE(same_bits(out.read(), poison<int>(1)));
}

TEST_P(GpuErrors, OfMemoryThatTheDeviceCannotUse) {
  const auto x = put(std::vector<float>(8, 1));
  const auto out = output<float>(1);
  const InputView misaligned(reinterpret_cast<char*>(x.data()) + 1, DType::float32, {4}, {4});
  EXPECT_REFUSED(sum(Cpu{}, x.view()), ValueError, "x is on GPU 0");
  EXPECT_REFUSED(sum(device(), misaligned, 0, out.view({})), ValueError, "multiples of their size");
  EXPECT_REFUSED(cumsum(device(), x.view({1LL << 38}), x.view({1LL << 38})), ValueError,
                 "past the end");
  EXPECT_TRUE(same_bits(out.read(), poison<float>(1)));
}

}  // namespace
}  // namespace monofold::test
