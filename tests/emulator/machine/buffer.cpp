#include "machine/buffer.hpp"

#include <algorithm>
#include <new>

#include "device/runtime.hpp"

// Weak, because the sanitizer's runtime is preloaded rather than linked.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void* __asan_region_is_poisoned(const void* first, std::size_t bytes);

namespace monofold::emulator {

Buffer::Buffer(std::size_t size, std::size_t alignment) : size_(size) {
  void* bytes = nullptr;
  if (posix_memalign(&bytes, alignment, size) != 0) throw std::bad_alloc();
  bytes_.reset(static_cast<std::byte*>(bytes));
  std::fill_n(static_cast<unsigned short*>(bytes), size / 2, kPoison);
  if (size % 2 != 0) data()[size - 1] = std::byte{kPoison & 0xFFU};
}

bool sanitizer_is_loaded() { return __asan_region_is_poisoned != nullptr; }

bool is_addressable(const void* first, std::size_t bytes) {
  return __asan_region_is_poisoned(first, bytes) == nullptr;
}

}  // namespace monofold::emulator
