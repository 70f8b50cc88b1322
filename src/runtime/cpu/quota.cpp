#include "runtime/cpu/quota.hpp"

#include <monofold/core/integers.hpp>

#include <fstream>

namespace monofold::detail::cpu {
namespace {

// Version 2 has both numbers in one file. No quota is "max" there, and -1 in version 1.
std::optional<int> quota_of(const std::string& folder) {
  int64_t time = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> time >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_div(time, period));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& groups_file, const std::string& mount) {
  std::optional<int> least;
  std::ifstream groups(groups_file);
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container may see its own group at the top, and then the rest of the path does not exist.
    const std::string top = controllers.empty() ? mount : mount + "/cpu";
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      const std::optional<int> quota = quota_of(top + path);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace monofold::detail::cpu
