// The default number of threads keeps to the quota of a container or a service.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "runtime/cpu/quota.hpp"

namespace monofold::test {
namespace {

class CpuQuota : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(top_); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((top_ / file).parent_path());
    std::ofstream(top_ / file) << text << "\n";
  }

  std::optional<int> quota() const { return detail::cpu::cpu_quota(top_ / "groups", top_); }

 private:
  std::filesystem::path top_ = testing::TempDir() + "monofold-quota-" + std::to_string(getpid());
};

TEST_F(CpuQuota, IsTheLeastOfAGroupAndThoseAboveIt) {
  EXPECT_EQ(quota(), std::nullopt);
  write("groups", "0::/pod/job");
  write("pod/job/cpu.max", "max 100000");
  EXPECT_EQ(quota(), std::nullopt);
  write("pod/cpu.max", "250000 100000");
  EXPECT_EQ(quota(), 3);
  write("pod/job/cpu.max", "5000 100000");
  EXPECT_EQ(quota(), 1);
}

TEST_F(CpuQuota, OfTheFirstVersionInAContainerThatSeesOnlyItsOwnGroup) {
  write("groups", "5:cpuset:/other\n4:cpu,cpuacct:/docker/0123");
  write("cpu/cpu.cfs_period_us", "100000");
  write("cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota(), std::nullopt);
  write("cpu/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(quota(), 2);
}

}  // namespace
}  // namespace monofold::test
