// Device and shared memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace monofold::emulator {

// Poisoned bytes that are a heap allocation of their own, of exactly the size asked for, so that
// the address sanitizer reports the first byte past either end and any use after the buffer's life.
class Buffer {
 public:
  Buffer(std::size_t size, std::size_t alignment);

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] bool contains(const void* first, std::size_t bytes) const {
    const auto offset =
        reinterpret_cast<std::uintptr_t>(first) - reinterpret_cast<std::uintptr_t>(data());
    return offset < size_ && bytes <= size_ - offset;
  }

 private:
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  std::unique_ptr<std::byte, Free> bytes_;
  std::size_t size_;
};

bool sanitizer_is_loaded();

// Whether the sanitizer would let a kernel read the whole range.
bool is_addressable(const void* first, std::size_t bytes);

}  // namespace monofold::emulator
