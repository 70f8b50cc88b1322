// Where a call runs.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

struct CUstream_st;

namespace monofold {

// Both cudaStream_t and CUstream.
using Stream = CUstream_st*;

// A stream-ordered source of device memory, like cudaMallocAsync and cudaFreeAsync.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // Returns memory aligned to 256 bytes, or throws.
  virtual void* allocate(std::size_t bytes, Stream stream) = 0;
  virtual void deallocate(void* memory, std::size_t bytes, Stream stream) noexcept = 0;
};

// Calls return when their work is done.
struct Cpu {};

// Calls put their work on the stream and return without waiting for it.
struct Cuda {
  Stream stream = nullptr;
  // Supplies a call's scratch memory, which then has to be cleared on every call. Without one,
  // monofold keeps a small pool of its own.
  Allocator* allocator = nullptr;
  // The GPU's ordinal, for its primary context. By default the stream decides, or for a default
  // stream the thread's current context.
  int ordinal = -1;
};

// For reductions and scans of arrays in host memory, of any size. A GPU does the work, on pieces
// that are copied to it and back meanwhile. Calls return when their work is done.
struct ThroughCuda {
  // By default the thread's current context decides.
  int ordinal = -1;
  // The most GPU memory that a call uses, in bytes, beside the scratch memory of any call.
  std::size_t memory = std::size_t{256} << 20;
  // Called before each piece. It may throw to end the call, whose outputs are then partly written.
  std::function<void()> before_piece = {};
};

class Device {
 public:
  Device(Cpu /*cpu*/) {}
  Device(const Cuda& cuda) : cuda_(cuda) {}
  Device(const ThroughCuda& through) : through_(through) {}

  // Each is null for any other device.
  const Cuda* cuda() const { return cuda_ ? &*cuda_ : nullptr; }
  const ThroughCuda* through_cuda() const { return through_ ? &*through_ : nullptr; }

 private:
  std::optional<Cuda> cuda_;
  std::optional<ThroughCuda> through_;
};

// Whether a CUDA driver, a GPU and NVRTC are all present.
bool cuda_available();

// The most threads that a CPU call uses: MONOFOLD_NUM_THREADS, or else the CPUs that the process
// may run on, within its CPU quota and OMP_NUM_THREADS. Results do not depend on it.
int get_num_threads();
void set_num_threads(int count);

// The instruction set of the CPU's vector loops: "baseline", "avx2" or "avx512". It is
// MONOFOLD_CPU_ISA, or else the widest that the processor has. Results do not depend on it.
std::string_view get_cpu_isa();
void set_cpu_isa(std::string_view name);

}  // namespace monofold
