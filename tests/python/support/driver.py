"""Streams and graphs through the CUDA driver itself, which the emulator can stand in for."""

import contextlib
import ctypes
import functools
import gc
import sys
from ctypes import byref, c_int, c_size_t, c_ulonglong, c_void_p

import numpy as np

KERNEL_NODE = 0
NON_BLOCKING = 1
DISABLE_TIMING = 2
GLOBAL_CAPTURE = 0  # The strictest mode: an allocation or a wait on any thread spoils the capture.
THREAD_CAPTURE = 1


@functools.cache
def library():
    return ctypes.CDLL("libcuda.so.1")


@functools.cache
def has_device():
    try:
        return library().cuInit(0) == 0
    except OSError:
        return False


def checked(name, *arguments):
    if status := getattr(library(), name)(*arguments):
        raise RuntimeError(f"{name} returned {status}")


@functools.cache
def primary_context():
    context = c_void_p()
    checked("cuInit", 0)
    checked("cuDevicePrimaryCtxRetain", byref(context), 0)
    return context


def call(name, *arguments):
    checked("cuCtxSetCurrent", primary_context())
    checked(name, *arguments)


@contextlib.contextmanager
def collector_paused():
    """Keeps another test's garbage from freeing device memory in the middle of a capture."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextlib.contextmanager
def pinned(x):
    """A copy of the array in pinned memory."""
    pointer = c_void_p()
    call("cuMemHostAlloc", byref(pointer), c_size_t(x.nbytes), 0)
    try:
        memory = (ctypes.c_char * x.nbytes).from_address(pointer.value)
        copy = np.ndarray(x.shape, x.dtype, memory)
        copy[...] = x
        yield copy
    finally:
        call("cuMemFreeHost", pointer)


class Stream:
    """A stream that is not ordered with the default one."""

    def __init__(self):
        self.pointer = c_void_p()
        call("cuStreamCreate", byref(self.pointer), NON_BLOCKING)
        self.handle = self.pointer.value

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.synchronize()
        call("cuStreamDestroy_v2", self.pointer)

    def synchronize(self):
        call("cuStreamSynchronize", self.pointer)


@contextlib.contextmanager
def streams(count):
    """New streams, whose work is finished when the block ends."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Stream()) for _ in range(count)]


class Graph:
    """What `work()` puts on `stream`, captured and ready to launch."""

    def __init__(self, stream, work, mode=None):
        if mode is None:
            # A thread of XLA's polls its streams on a timer, which spoils a global capture.
            mode = THREAD_CAPTURE if "jax" in sys.modules else GLOBAL_CAPTURE
        self.graph, self.executable = c_void_p(), c_void_p()
        with collector_paused():
            call("cuStreamBeginCapture_v2", stream.pointer, mode)
            try:
                work()
            finally:
                call("cuStreamEndCapture", stream.pointer, byref(self.graph))
        call("cuGraphInstantiateWithFlags", byref(self.executable), self.graph, c_ulonglong(0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        call("cuGraphExecDestroy", self.executable)
        call("cuGraphDestroy", self.graph)

    def launch(self, stream):
        call("cuGraphLaunch", self.executable, stream.pointer)

    def node_types(self):
        count = c_size_t()
        call("cuGraphGetNodes", self.graph, None, byref(count))
        if count.value == 0:
            return []
        nodes = (c_void_p * count.value)()
        call("cuGraphGetNodes", self.graph, nodes, byref(count))
        types = [c_int() for _ in nodes]
        for node, node_type in zip(nodes, types, strict=True):
            call("cuGraphNodeGetType", c_void_p(node), byref(node_type))
        return [node_type.value for node_type in types]


def order(earlier, later):
    event = c_void_p()
    call("cuEventCreate", byref(event), DISABLE_TIMING)
    call("cuEventRecord", event, earlier.pointer)
    call("cuStreamWaitEvent", later.pointer, event, 0)
    call("cuEventDestroy_v2", event)
