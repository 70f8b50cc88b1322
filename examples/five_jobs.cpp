// Five jobs: on the GPU if there is one, else on the CPU. Exits with 1 if any answer is wrong.
#include <monofold/monofold.hpp>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

#include "buffer.hpp"

namespace mf = monofold;
using example::Buffer;

namespace {

// 1. Each row's best column and its lead over the runner-up, in one pass.
bool best_and_margin(const mf::Device& device) {
  constexpr int kRows = 32;
  constexpr int kColumns = 1024;
  std::vector<std::int32_t> values;
  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      values.push_back(column == 7 * row ? 900 + row : 100 + column % 700);
    }
  }
  const Buffer scores(device, values);
  const Buffer<std::int64_t> index(device, kRows);
  const Buffer<std::int64_t> margin(device, kRows);

  mf::argmax_margin(device, mf::view(scores.data(), {kRows, kColumns}), /*axis=*/1,
                    mf::view(index.data(), {kRows}), mf::view(margin.data(), {kRows}));

  const std::int64_t best = index.read()[5];
  const std::int64_t lead = margin.read()[5];
  std::printf("1. argmax_margin  in row 5, column %ld leads by %ld\n", best, lead);
  return best == 35 && lead == 106;
}

// 2. The position of the maximum of a whole array, in one kernel launch.
bool whole_argmax(const mf::Device& device) {
  std::vector<float> values(16384, -5);
  values[12345] = -2;
  const Buffer x(device, values);

  // With no output given, the call waits and returns the value.
  const std::int64_t at = mf::argmax(device, mf::view(x.data(), {x.size()}));

  std::printf("2. argmax         the maximum is at %ld\n", at);
  return at == 12345;
}

// 3. Column sums of a column-major matrix. Any other layout would give the same bits.
bool column_sums(const mf::Device& device) {
  std::vector<double> values(2000);
  for (int i = 0; i < 2000; ++i) values[i] = 0.01 * i;
  const Buffer matrix(device, values);
  const Buffer<double> sums(device, 20);

  mf::sum(device, mf::column_major(matrix.data(), {100, 20}), /*axis=*/0,
          mf::view(sums.data(), {20}));

  const double last = sums.read().back();
  std::printf("3. sum            the last column adds up to %.1f\n", last);
  return std::abs(last - 1949.5) < 1e-9;
}

// 4. A running total, fed in chunks. Any other cuts would give the same bits.
bool running_total(const mf::Device& device) {
  mf::Accumulator accumulator("sum");
  float total = 0;
  for (const int size : {100, 12, 400}) {
    std::vector<float> values(size);
    std::iota(values.begin(), values.end(), static_cast<float>(accumulator.count() + 1));
    const Buffer chunk(device, values);

    accumulator.scan(device, chunk.view(), /*out=*/chunk.view());

    total = chunk.read().back();
  }
  std::printf("4. cumsum         1 + 2 + ... + 512 is %.0f\n", total);
  return total == 131328;
}

// 5. A sparse matrix times a vector.
bool sparse_product(const mf::Device& device) {
  const Buffer<float> data(device, {1, 2, 3, 4});
  const Buffer<std::uint32_t> indices(device, {0, 2, 1, 2});
  const Buffer<std::uint32_t> indptr(device, {0, 2, 2, 4});
  const Buffer<float> x(device, {1, 10, 100});
  const Buffer<float> y(device, 3);

  const mf::CsrMatrix matrix(device, data.view(), indices.view(), indptr.view(), {3, 3});
  mf::spmv(device, matrix, x.view(), y.view());

  const std::vector<float> product = y.read();
  std::printf("5. spmv           the product is %g, %g, %g\n", product[0], product[1], product[2]);
  return product == std::vector<float>{201, 0, 430};
}

}  // namespace

int main() try {
  const mf::Device device = example::best_device();
  std::printf("Five jobs on %s\n", example::name_of(device));
  const bool right = best_and_margin(device) && whole_argmax(device) && column_sums(device) &&
                     running_total(device) && sparse_product(device);
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
