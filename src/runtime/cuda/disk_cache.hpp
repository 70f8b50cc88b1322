// Compiled kernels on disk, a file each. The cache only saves time: a file that is missing, damaged
// or cannot be written is no error, and any number of processes may share the folder.
//
// The files are code, so one that another user could have written is never loaded. Those that were
// used the longest ago make room for new ones.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace monofold::detail::gpu {

// Empty if there is to be no cache. All three throw ValueError if MONOFOLD_CACHE_MIB is no size.
std::filesystem::path cache_folder();

std::optional<std::string> load_from_cache(const std::string& key);
void store_in_cache(const std::string& key, const std::string& binary);

}  // namespace monofold::detail::gpu
