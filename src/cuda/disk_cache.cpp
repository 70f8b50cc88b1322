#include "cuda/disk_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace monofold::detail::gpu {
namespace {

namespace fs = std::filesystem;

// A file is its checksum, its whole key (so that equal names cannot mislead), and the binary.
constexpr std::size_t kHashDigits = 16;
constexpr std::uintmax_t kLargestFile = 64 << 20;

// FNV-1a, in hexadecimal.
std::string hash(std::string_view bytes) {
  std::uint64_t value = 0xcbf29ce484222325;
  for (const char byte : bytes) value = (value ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  std::string digits(kHashDigits, '0');
  for (char& digit : digits) {
    digit = "0123456789abcdef"[value >> 60];
    value <<= 4;
  }
  return digits;
}

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Empty if there is nowhere to keep it.
fs::path cache_folder() {
  if (fs::path folder = from_environment("MONOFOLD_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path root = from_environment("XDG_CACHE_HOME"); !root.empty())
    return root / "monofold";
  if (const fs::path home = from_environment("HOME"); !home.empty())
    return home / ".cache/monofold";
  return {};
}

fs::path file_for(const fs::path& folder, const std::string& key) {
  return folder / (hash(key) + ".kernel");
}

}  // namespace

std::optional<std::string> load_from_cache(const std::string& key) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  const fs::path path = file_for(folder, key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  const std::size_t header = kHashDigits + key.size() + 1;
  if (error || size <= header || size > kLargestFile) return std::nullopt;

  std::string file(size, '\0');
  if (!std::ifstream(path, std::ios::binary)
           .read(file.data(), static_cast<std::streamsize>(size))) {
    return std::nullopt;
  }
  const std::string_view body = std::string_view(file).substr(kHashDigits);
  if (!file.starts_with(hash(body)) || !body.starts_with(key + '\0')) return std::nullopt;
  return file.substr(header);
}

void store_in_cache(const std::string& key, const std::string& binary) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(folder, ignored))
    fs::permissions(folder, fs::perms::owner_all, ignored);

  // Readers see the whole file or none, since it gets its name last.
  std::string temporary = folder / "writing-XXXXXX";
  const int descriptor = mkstemp(temporary.data());
  if (descriptor < 0) return;
  const std::string body = key + '\0' + binary;
  const std::string file = hash(body) + body;
  const bool written = write(descriptor, file.data(), file.size()) == std::ssize(file);
  if (close(descriptor) != 0 || !written ||
      std::rename(temporary.c_str(), file_for(folder, key).c_str()) != 0) {
    fs::remove(temporary, ignored);
  }
}

}  // namespace monofold::detail::gpu
