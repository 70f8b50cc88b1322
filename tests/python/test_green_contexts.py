"""A green context has some of a GPU's multiprocessors, and shares its memory with the rest."""

import contextlib
from ctypes import byref, c_uint, c_void_p, create_string_buffer

import monofold as mf
import numpy as np
import pytest
from support import definition, driver, inputs, marks, sparse
from support.checks import assert_same_bits
from support.jobs import NAMES, Job

pytestmark = marks.on("driver")

RESOURCE_BYTES, MULTIPROCESSORS, DEFAULT_STREAM, IGNORE_CLUSTERS = 512, 1, 1, 1


@contextlib.contextmanager
def green_context(multiprocessors):
    """Gives its handle as a context, and a stream of it."""
    if not hasattr(driver.library(), "cuGreenCtxStreamCreate"):
        pytest.skip("the driver has no green contexts")
    whole, part = (create_string_buffer(RESOURCE_BYTES) for _ in range(2))
    description, green, context, stream = (c_void_p() for _ in range(4))
    driver.call("cuDeviceGetDevResource", 0, whole, MULTIPROCESSORS)
    flags = IGNORE_CLUSTERS if multiprocessors < 8 else 0
    split = part, byref(c_uint(1)), whole, None, flags, multiprocessors
    driver.call("cuDevSmResourceSplitByCount", *split)
    driver.call("cuDevResourceGenerateDesc", byref(description), part, 1)
    driver.call("cuGreenCtxCreate", byref(green), description, 0, DEFAULT_STREAM)
    driver.call("cuCtxFromGreenCtx", byref(context), green)
    driver.call("cuGreenCtxStreamCreate", byref(stream), green, driver.NON_BLOCKING, 0)
    try:
        yield context, stream
    finally:
        driver.call("cuStreamSynchronize", stream)
        driver.call("cuStreamDestroy_v2", stream)
        driver.call("cuGreenCtxDestroy", green)


@pytest.mark.parametrize("multiprocessors", [2, 4, 8, 16])
def test_every_kind_of_call_with_plans_from_outside(backend, multiprocessors):
    # The shorter ones would take clusters on a whole GPU.
    jobs = [Job(name, backend, 300_001) for name in NAMES]
    jobs += [
        Job(name, backend, n) for name in ("sum", "softmax") for n in (20_001, 60_000, 200_000)
    ]
    with green_context(multiprocessors) as (_, stream):
        for job in jobs:
            x, out = job.input(), job.new_out()
            job.run(x, out=out, stream=stream.value)
            driver.call("cuStreamSynchronize", stream)
            job.check(out)


def test_what_is_made_inside_outlives_it(backend):
    host, x = sparse.with_row_lengths([3, 20_001, 0]), inputs.values(1000)
    running, given = mf.Accumulator("sum"), backend.put(x)
    with green_context(8) as (_, stream):
        matrix = host.on(backend, validate=False, stream=stream.value)
        running.update(given, stream=stream.value)
    running.update(given)
    assert_same_bits(backend.get(matrix @ given), sparse.product(host, x))
    assert_same_bits(backend.get(running.result()), definition.sum(np.tile(x, 2)))


@marks.on("torch-cuda")
def test_its_default_stream_while_it_is_current(backend):
    job, torch = Job("spmv", backend, 300_001), backend.torch
    sources = [job.input(seed) for seed in range(3)]
    with green_context(8) as (context, _):
        for seed, source in enumerate(sources):
            driver.checked("cuCtxPushCurrent_v2", context)
            try:
                torch.cuda._sleep(40_000_000)
                result = job.run(source.clone()).cpu().numpy()
            finally:
                driver.checked("cuCtxPopCurrent_v2", byref(c_void_p()))
            assert_same_bits(result, job.expected(seed))
