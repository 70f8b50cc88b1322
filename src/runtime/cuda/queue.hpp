// A stream with its context made current: where one call puts its work.
#pragma once

#include <monofold/device.hpp>

#include <optional>
#include <vector>

#include "runtime/cuda/green_context.hpp"
#include "runtime/cuda/lease.hpp"

namespace monofold::detail::gpu {

class Queue {
 public:
  explicit Queue(const Cuda& cuda) : Queue(cuda, choose_context(cuda)) {}
  // For work that no call has given a stream: the thread's own default one.
  explicit Queue(const Context& context);
  ~Queue() {
    if (!held_.empty()) hand_over_held();
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  Context& context() const { return view_.context; }
  // Of as much of the GPU as the stream can use.
  const GpuFacts& facts() const { return view_.facts; }
  Stream stream() const { return stream_; }
  // Never that of another stream. There is none during a capture.
  api::Id stream_id() const;
  Allocator* allocator() const { return allocator_; }
  // For work that goes through another of the public functions.
  Cuda device() const { return {stream_, allocator_}; }

  // The graph that the stream is capturing into, if any.
  Capture capture() const;
  void refuse_capture(std::string_view what) const;

  // Keeps an object alive until the work that is on the stream when this Queue ends is done, or in
  // a capture for as long as the graph.
  void hold(std::shared_ptr<const void> object) const;

  // In the handler of an OutOfMemory, which it throws again if the lender has nothing either. The
  // memory is held already.
  std::shared_ptr<void> borrow(std::size_t bytes) const;

  void launch(LoadedKernel kernel, const Launch& launch, const void* arguments) const;

  // Launches with scratch memory, whose address goes into `arguments.scratch`.
  template <class Arguments>
  void launch_with_scratch(LoadedKernel kernel, const Launch& plan, Arguments& arguments) const {
    if (plan.scratch.empty()) return launch(kernel, plan, &arguments);
    Lease lease(*this, plan.scratch);
    arguments.scratch = lease.scratch();
    launch(kernel, plan, &arguments);
    lease.mark_use(*this);
  }

  void clear(void* memory, std::size_t bytes) const;

  // Makes work that is put on `later` from now on wait for the work that is on this stream.
  void precede(Stream later) const;

  // Between any two kinds of memory.
  void copy(void* to, const void* from, std::size_t bytes) const;

  // Both wait for the stream.
  void wait() const;
  void copy_to_host(void* to, const void* from, std::size_t bytes) const;

 private:
  static api::Context choose_context(const Cuda& cuda);
  Queue(const Cuda& cuda, api::Context handle);
  void hand_over_held() noexcept;

  CurrentContext current_;
  const ContextView& view_;
  Stream stream_;
  Allocator* allocator_;
  // The driver is asked once.
  mutable std::optional<Capture> capture_;
  mutable std::optional<api::Id> stream_id_;
  mutable std::vector<std::shared_ptr<const void>> held_;
};

}  // namespace monofold::detail::gpu
