// Compiles kernel source into a shared object that the stand-in driver can load.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace monofold::emulator {

struct Sources {
  std::string main;
  std::map<std::string, std::string> headers;
};

struct Compilation {
  std::string image;  // Empty if it failed.
  std::string log;
};

Compilation compile_for_host(const Sources& sources, const std::vector<std::string>& flags);

// Changes with everything that goes into an image and that the caller does not supply.
std::size_t toolchain_fingerprint();

}  // namespace monofold::emulator
