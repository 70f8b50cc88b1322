// The five jobs on public data, from the folder that MONOFOLD_TEST_DATA names.
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>

#include "support/inputs.hpp"
#include "support/jobs.hpp"

namespace monofold::test {
namespace {

class RealData : public DeviceTest {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("MONOFOLD_TEST_DATA");
    if (folder == nullptr || !std::filesystem::is_directory(folder)) {
      GTEST_SKIP() << "needs real data: set MONOFOLD_TEST_DATA to its folder";
    }
    folder_ = folder;
    DeviceTest::SetUp();
  }

  // The elements of a .npy file are its last bytes.
  template <class T>
  std::vector<T> read_npy(const char* name, std::size_t size) const {
    std::vector<T> values(size);
    const auto bytes = static_cast<std::streamsize>(size * sizeof(T));
    std::ifstream file(folder_ / "tables" / name, std::ios::binary);
    file.exceptions(std::ios::failbit);
    file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char*>(values.data()), bytes);
    return values;
  }

  // The fields that are not in quotes, row by row.
  std::vector<float> read_csv(const char* name) const {
    std::vector<float> values;
    std::ifstream file(folder_ / "tables" / name);
    for (std::string line; std::getline(file, line);) {
      std::istringstream fields(line);
      for (std::string field; std::getline(fields, field, ',');) {
        if (field[0] != '"') values.push_back(std::stof(field));
      }
    }
    return values;
  }

  // Enough of Matrix Market for these files: coordinates, general or symmetric.
  HostCsr<double, int> read_matrix(const std::string& name) const {
    const std::string path = folder_ / "matrices" / (name + ".mtx.gz");
    const std::unique_ptr<FILE, int (*)(FILE*)> file(
        // NOLINTNEXTLINE(bugprone-command-processor): the standard library cannot decompress
        popen(("gzip -dc '" + path + "'").c_str(), "r"), pclose);
    char line[4096];
    const auto next_line = [&] {
      if (std::fgets(line, sizeof(line), file.get()) == nullptr) throw std::runtime_error(path);
      return line;
    };
    const bool symmetric = std::strstr(next_line(), "symmetric") != nullptr;
    while (line[0] == '%') next_line();
    HostCsr<double, int> matrix;
    std::size_t height = 0;
    std::size_t entries = 0;
    std::istringstream(line) >> height >> matrix.columns >> entries;
    std::vector<std::vector<std::pair<int, double>>> rows(height);
    while (entries-- > 0) {
      int row = 0;
      int column = 0;
      double value = 1;
      std::istringstream fields(next_line());
      fields >> row >> column;
      if (double given = 0; fields >> given) value = given;
      rows.at(row - 1).emplace_back(column - 1, value);
      if (symmetric && row != column) rows.at(column - 1).emplace_back(row - 1, value);
    }
    for (const auto& row : rows) {
      for (const auto& [column, value] : row) {
        matrix.indices.push_back(column);
        matrix.data.push_back(value);
      }
      matrix.indptr.push_back(static_cast<int>(matrix.data.size()));
    }
    return matrix;
  }

 private:
  std::filesystem::path folder_;
};

INSTANTIATE_TEST_SUITE_P(, RealData, testing::Values("cpu", "gpu"),
                         [](const auto& instance) { return instance.param; });

TEST_P(RealData, Cifar10GivesThePublishedLabels) {
  const auto probabilities = read_npy<double>("cifar10_test_set_pyx.npy", 100000);
  const auto labels =
      read_npy<std::uint16_t>("cifar10_test_set_pyx_argmax_predicted_labels.npy", 10000);
  const auto [index, margin] = margins_on(device(), probabilities, 10);
  EXPECT_TRUE(std::ranges::equal(index, labels));
  EXPECT_TRUE(same_bits(margin, ExpectedMargins(probabilities, 10).margin));
  EXPECT_EQ(argmax(device(), put(probabilities).view({10000, 10})),
            std::ranges::max_element(probabilities) - probabilities.begin());
}

TEST_P(RealData, MatricesMultiply) {
  std::vector<std::pair<std::string, std::size_t>> entries = {
      {"gemat1", 47369}, {"rajat01", 43250}, {"wiki-Vote", 103689}};
  if (!emulated()) {
    entries.insert(
        entries.end(),
        {{"bcsstk16", 290378}, {"dblp-2010", 1615400}, {"lp_nug20", 304800}, {"OPF_6000", 302418}});
  }
  for (const auto& [name, count] : entries) {
    const auto matrix = read_matrix(name);
    ASSERT_EQ(matrix.data.size(), count) << name;
    const auto x = random_values<double>(matrix.columns);
    EXPECT_TRUE(same_bits(product_on(device(), matrix, x), matrix.times(x))) << name;
  }
}

TEST_P(RealData, TemperaturesScan) {
  const auto days = read_csv("daily-min-temperatures.csv");
  ASSERT_EQ(days.size(), 3650);
  const auto scanned = cumsum_on(device(), days);
  EXPECT_TRUE(same_bits(scanned, expected_cumsum(days)));
  EXPECT_NEAR(scanned.back(), 40798.8, 0.01);
}

TEST_P(RealData, DigitsColumnsSum) {
  auto values = read_csv("digits.csv");
  ASSERT_EQ(values.size(), 1797 * 65);
  // Whole numbers add exactly in any order; sevenths do not.
  for (float& value : values) value /= 7;
  const auto table = put(values);
  const auto sums = output<float>(64);
  sum(device(), view(table.data(), {1797, 64}, {65, 1}), 0, sums.view());
  EXPECT_TRUE(same_bits(sums.read(), slice(expected_sums(values, 65, 1, 65), 0, 64)));
}

}  // namespace
}  // namespace monofold::test
