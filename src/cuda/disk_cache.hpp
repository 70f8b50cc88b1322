// Compiled kernels on disk, a file each. The cache only saves time: a file that is missing, damaged
// or cannot be written is no error, and any number of processes may share the folder.
#pragma once

#include <optional>
#include <string>

namespace monofold::detail::gpu {

std::optional<std::string> load_from_cache(const std::string& key);
void store_in_cache(const std::string& key, const std::string& binary);

}  // namespace monofold::detail::gpu
