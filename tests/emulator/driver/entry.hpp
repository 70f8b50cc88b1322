// What all entry points of the driver share: the lock, the context, handles and settings.
#pragma once

#include <cstdio>
#include <memory>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

#include "driver/api.hpp"
#include "error.hpp"

namespace monofold::emulator {

// The one T. It is never destroyed, since callers use the driver from their static destructors.
template <class T>
T& global() {
  static T* const instance = new T;
  return *instance;
}

void require_initialized();
void require_context();
Context primary_context();

// Read from the environment at every use, so that a test can change them as it goes.
long setting(const char* variable, long fallback);
int multiprocessor_count();
int block_shared_bytes();
std::size_t memory_bytes();
std::size_t free_memory_bytes();
int compute_capability();  // 90 for 9.0.

// For a reset.
void drop_all_memory();
void drop_all_streams_and_events();

// Runs the body of an entry point. All work is done within the call, so one lock orders it all.
template <class Body>
Result enter(const char* name, Body body) {
  const std::lock_guard lock(global<std::mutex>());
  try {
    require_initialized();
    body();
    return kSuccess;
  } catch (const Error& error) {
    if (*error.what() != '\0') {
      std::fprintf(stderr, "emulator: %s: %s\n", name, error.what());
    }
    return static_cast<Result>(error.code);
  } catch (const std::bad_alloc&) {
    return kErrorOutOfMemory;
  }
}

// Owns the objects behind one kind of handle, and refuses handles that are not alive.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  [[nodiscard]] const std::shared_ptr<Object>& at(Handle handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Code::kInvalidHandle, "the handle is not alive");
    return found->second;
  }

  std::shared_ptr<Object> remove(Handle handle) {
    std::shared_ptr<Object> object = at(handle);
    objects_.erase(handle);
    return object;
  }

 private:
  std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

}  // namespace monofold::emulator
