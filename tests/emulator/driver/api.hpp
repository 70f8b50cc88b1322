// Everything that the stand-in libraries export: what monofold calls, and what its tests need too.
#pragma once

#include <cstddef>

#include "runtime/cuda/driver_api.hpp"

struct CUgraphExec_st;
struct CUgraphNode_st;

#define MONOFOLD_TEST_DRIVER_FUNCTIONS(X)                                 \
  X(cuCtxSetCurrent, (Context))                                           \
  X(cuDevicePrimaryCtxReset_v2, (int))                                    \
  X(cuCtxSynchronize, ())                                                 \
  X(cuMemGetInfo_v2, (std::size_t*, std::size_t*))                        \
  X(cuMemcpyHtoD_v2, (Address, const void*, std::size_t))                 \
  X(cuMemcpyDtoH_v2, (void*, Address, std::size_t))                       \
  X(cuStreamDestroy_v2, (Stream))                                         \
  X(cuStreamBeginCapture_v2, (Stream, int))                               \
  X(cuStreamEndCapture, (Stream, Graph*))                                 \
  X(cuGraphGetNodes, (Graph, GraphNode*, std::size_t*))                   \
  X(cuGraphNodeGetType, (GraphNode, int*))                                \
  X(cuGraphInstantiateWithFlags, (GraphExec*, Graph, unsigned long long)) \
  X(cuGraphLaunch, (GraphExec, Stream))                                   \
  X(cuGraphExecDestroy, (GraphExec))                                      \
  X(cuGraphDestroy, (Graph))

namespace monofold::emulator {

using namespace detail::api;
using GraphExec = CUgraphExec_st*;
using GraphNode = CUgraphNode_st*;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MONOFOLD_DECLARE(name, parameters) [[gnu::visibility("default")]] Result name parameters;
extern "C" {
MONOFOLD_DRIVER_FUNCTIONS(MONOFOLD_DECLARE)
MONOFOLD_TEST_DRIVER_FUNCTIONS(MONOFOLD_DECLARE)
MONOFOLD_NVRTC_FUNCTIONS(MONOFOLD_DECLARE)
}
#undef MONOFOLD_DECLARE

}  // namespace monofold::emulator
