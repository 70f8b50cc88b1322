// The share of the CPUs that a container or a service has been given.
#pragma once

#include <optional>
#include <string>

namespace monofold::detail::cpu {

// The least quota, in whole CPUs rounded up, of the control groups that the file lists and of those
// above them. Both versions of control groups are looked for under `mount`.
std::optional<int> cpu_quota(const std::string& groups_file, const std::string& mount);

}  // namespace monofold::detail::cpu
