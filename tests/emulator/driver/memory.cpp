// Device and pinned memory, which are host memory that the driver keeps lists of.
#include <cstring>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "driver/stream.hpp"
#include "machine/buffer.hpp"

namespace monofold::emulator {
namespace {

constexpr std::size_t kAlignment = 256;

using Buffers = std::map<Address, Buffer>;

struct Heap {
  Buffers buffers;
  Buffers pinned;
  std::size_t used_bytes = 0;
};

void* to_pointer(Address address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

const Buffer* find_buffer(Address address, std::size_t bytes,
                          const Buffers& buffers = global<Heap>().buffers) {
  const auto after = buffers.upper_bound(address);
  if (after == buffers.begin()) return nullptr;
  const Buffer& buffer = std::prev(after)->second;
  return buffer.contains(to_pointer(address), bytes) ? &buffer : nullptr;
}

void* device_range(Address address, std::size_t bytes) {
  require_context();
  require(bytes == 0 || find_buffer(address, bytes) != nullptr, Code::kInvalidValue,
          "the range is not inside one device allocation");
  return to_pointer(address);
}

// The driver answers for an unknown pointer too, with zeros, and with -2 for its device.
void get_attribute(int attribute, void* value, Address address) {
  const auto answer = [value](auto result) { std::memcpy(value, &result, sizeof result); };
  const Buffer* pinned = find_buffer(address, 1, global<Heap>().pinned);
  const Buffer* buffer = pinned != nullptr ? pinned : find_buffer(address, 1);
  switch (attribute) {
    case kPointerMemoryType:
      if (pinned != nullptr) return answer(kMemoryTypeHost);
      return answer(buffer != nullptr ? kMemoryTypeDevice : 0U);
    case kPointerIsManaged:
      return answer(0U);
    case kPointerDeviceOrdinal:
      return answer(buffer != nullptr ? 0 : -2);
    case kPointerRangeStart:
      return answer(buffer != nullptr ? reinterpret_cast<Address>(buffer->data()) : 0);
    case kPointerRangeSize:
      return answer(buffer != nullptr ? buffer->size() : 0);
    default:
      throw Error{Code::kNotSupported, "attribute " + std::to_string(attribute) + " is unknown"};
  }
}

void copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes > 0) submit(stream, {WorkType::kCopy, [=] { std::memcpy(to, from, bytes); }});
}

}  // namespace

std::size_t free_memory_bytes() { return memory_bytes() - global<Heap>().used_bytes; }

void drop_all_memory() { global<Heap>() = {}; }

extern "C" {

Result cuMemAlloc_v2(Address* address, std::size_t bytes) {
  return enter(__func__, [&] {
    require_context();
    require(bytes > 0, Code::kInvalidValue, "the size is 0");
    forbid_unless_relaxed();
    Heap& heap = global<Heap>();
    require(bytes <= free_memory_bytes(), Code::kOutOfMemory);
    Buffer buffer(bytes, kAlignment);
    *address = reinterpret_cast<Address>(buffer.data());
    heap.buffers.emplace(*address, std::move(buffer));
    heap.used_bytes += bytes;
  });
}

Result cuMemFree_v2(Address address) {
  return enter(__func__, [&] {
    require_context();
    forbid_unless_relaxed();
    if (address == 0) return;
    Heap& heap = global<Heap>();
    const auto node = heap.buffers.extract(address);
    require(!node.empty(), Code::kInvalidValue, "the address does not begin an allocation");
    heap.used_bytes -= node.mapped().size();
  });
}

Result cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return enter(__func__, [&] {
    require_context();
    forbid_unless_relaxed();
    Buffer buffer(bytes, kAlignment);
    *pointer = buffer.data();
    global<Heap>().pinned.emplace(reinterpret_cast<Address>(*pointer), std::move(buffer));
  });
}

Result cuMemFreeHost(void* pointer) {
  return enter(__func__, [&] {
    require_context();
    forbid_unless_relaxed();
    require(global<Heap>().pinned.erase(reinterpret_cast<Address>(pointer)) == 1,
            Code::kInvalidValue, "the address does not begin a pinned allocation");
  });
}

Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return enter(__func__, [&] {
    require_context();
    *total = memory_bytes();
    *free = *total - global<Heap>().used_bytes;
  });
}

Result cuPointerGetAttributes(unsigned count, int* attributes, void** values, Address address) {
  return enter(__func__, [&] {
    for (unsigned i = 0; i < count; ++i) get_attribute(attributes[i], values[i], address);
  });
}

Result cuMemsetD8Async(Address address, unsigned char value, std::size_t bytes, Stream stream) {
  return enter(__func__, [&] {
    void* to = device_range(address, bytes);
    if (bytes > 0) submit(stream, {WorkType::kMemset, [=] { std::memset(to, value, bytes); }});
  });
}

// Either side may be host memory, whose bounds the sanitizer checks.
Result cuMemcpyAsync(Address to, Address from, std::size_t bytes, Stream stream) {
  return enter(__func__, [&] {
    require_context();
    copy(to_pointer(to), to_pointer(from), bytes, stream);
  });
}

Result cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
  return enter(__func__, [&] { copy(to, device_range(from, bytes), bytes, nullptr); });
}

Result cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
  return enter(__func__, [&] { copy(device_range(to, bytes), from, bytes, nullptr); });
}

}  // extern "C"
}  // namespace monofold::emulator
