// Compiles kernels on other threads, while calls go on.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/cuda/compiler.hpp"

namespace monofold::detail::gpu {

class Compilation {
 public:
  // The process does not end before it has, so that the next one finds the kernel on disk.
  static std::shared_ptr<Compilation> start(std::string source, const CompileTarget& target);

  Compilation(std::string source, const CompileTarget& target)
      : source_(std::move(source)), target_(target) {}

  // Whether binary() would not have to wait for another thread.
  bool has_ended() const { return has_ended_; }

  // Compiles on this thread, unless another has begun to. So a failure is thrown here.
  const std::string& binary();

 private:
  const std::string source_;
  const CompileTarget target_;
  std::mutex mutex_;
  std::string binary_;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace monofold::detail::gpu
