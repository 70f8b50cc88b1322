#include "runtime/cuda/disk_cache.hpp"

#include <monofold/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <vector>

#include "core/message.hpp"

namespace monofold::detail::gpu {
namespace {

namespace fs = std::filesystem;

// A file is its checksum, its whole key (so that equal names cannot mislead), and the binary.
constexpr std::size_t kHashDigits = 16;
constexpr std::string_view kDigits = "0123456789abcdef";
constexpr int64_t kLargestFile = 64 << 20;
constexpr std::string_view kFinished = ".kernel";
constexpr std::string_view kUnfinished = ".kernel-XXXXXX";

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Negative if it could not be opened, which any use then reports.
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// FNV-1a, in hexadecimal.
std::string hash(std::string_view bytes) {
  std::uint64_t value = 0xcbf29ce484222325;
  for (const char byte : bytes) value = (value ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  std::string digits(kHashDigits, '0');
  for (char& digit : digits) {
    digit = kDigits[value >> 60];
    value <<= 4;
  }
  return digits;
}

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int64_t max_bytes() {
  const std::string_view text = setting("MONOFOLD_CACHE_MIB");
  uint32_t mebibytes = 512;
  const auto parsed = std::from_chars(text.begin(), text.end(), mebibytes);
  if (!text.empty() && (parsed.ec != std::errc{} || parsed.ptr != text.end())) {
    throw ValueError(join("MONOFOLD_CACHE_MIB must be a whole number, but is '", text, "'"));
  }
  return int64_t{mebibytes} << 20;
}

// Root's files count too, for a container image that comes with its kernels.
bool is_trusted(const struct stat& file) {
  return S_ISREG(file.st_mode) && (file.st_uid == geteuid() || file.st_uid == 0) &&
         (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// The file system's own record of reads may be off, or a day behind.
void mark_as_used(const File& file) {
  timespec times[] = {{}, {0, UTIME_OMIT}};
  if (std::timespec_get(times, TIME_UTC) != 0) futimens(file.descriptor(), times);
}

// The folder may hold other things, which are left alone.
bool is_name_in_cache(std::string_view name) {
  if (name.find_first_not_of(kDigits) != kHashDigits) return false;
  name.remove_prefix(kHashDigits);
  return name == kFinished || (name.size() == kUnfinished.size() && name.starts_with(".kernel-"));
}

// What a killed process left unfinished goes in its turn, like any other file.
void trim(const fs::path& folder) {
  struct Entry {
    std::pair<std::time_t, long> last_use;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  int64_t excess = -max_bytes();
  std::error_code error;
  for (fs::directory_iterator each(folder, error), end; each != end; each.increment(error)) {
    struct stat file{};
    if (is_name_in_cache(each->path().filename().native()) &&
        lstat(each->path().c_str(), &file) == 0 && file.st_uid == geteuid()) {
      entries.push_back({{file.st_atim.tv_sec, file.st_atim.tv_nsec}, file.st_size, each->path()});
      excess += file.st_size;
    }
  }
  std::ranges::sort(entries, {}, &Entry::last_use);
  for (const Entry& entry : entries) {
    if (excess <= 0) return;
    unlink(entry.path.c_str());
    excess -= entry.bytes;
  }
}

}  // namespace

fs::path cache_folder() {
  if (max_bytes() == 0) return {};
  if (fs::path folder = setting("MONOFOLD_CACHE_DIR"); !folder.empty()) return folder;
  if (const fs::path root = setting("XDG_CACHE_HOME"); root.is_absolute()) return root / "monofold";
  if (const fs::path home = setting("HOME"); home.is_absolute()) return home / ".cache/monofold";
  return {};
}

std::optional<std::string> load_from_cache(const std::string& key) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  // Opening a pipe would otherwise wait for a writer.
  const File file(
      open((folder / join(hash(key), kFinished)).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  const std::size_t header = kHashDigits + key.size() + 1;
  if (file.descriptor() < 0 || fstat(file.descriptor(), &status) != 0 || !is_trusted(status) ||
      status.st_size <= static_cast<int64_t>(header) || status.st_size > kLargestFile) {
    return std::nullopt;
  }

  std::string contents(static_cast<std::size_t>(status.st_size), '\0');
  if (read(file.descriptor(), contents.data(), contents.size()) != status.st_size)
    return std::nullopt;
  const std::string_view body = std::string_view(contents).substr(kHashDigits);
  if (!contents.starts_with(hash(body)) || !body.starts_with(key + '\0')) return std::nullopt;
  mark_as_used(file);
  return contents.substr(header);
}

void store_in_cache(const std::string& key, const std::string& binary) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  std::error_code ignored;
  if (fs::create_directories(folder, ignored))
    fs::permissions(folder, fs::perms::owner_all, ignored);

  const std::string body = key + '\0' + binary;
  const std::string contents = hash(body) + body;
  const std::string stem = folder / hash(key);
  // Readers see the whole file or none, since it gets its name last. Only its owner can read it.
  std::string temporary = join(stem, kUnfinished);
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.descriptor() < 0) return;
  if (write(file.descriptor(), contents.data(), contents.size()) != std::ssize(contents) ||
      std::rename(temporary.c_str(), join(stem, kFinished).c_str()) != 0) {
    unlink(temporary.c_str());
  }
  mark_as_used(file);
  trim(folder);
}

}  // namespace monofold::detail::gpu
