"""Runs one suite on every back end that this machine has. `--backend NAME` picks among them."""

import contextlib
import fcntl
import os

import pytest

# JAX would otherwise take most of the GPU's memory in each worker process.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Or most calls would test only the general kernels.
os.environ.setdefault("MONOFOLD_COMPILE", "wait")
pytest.register_assert_rewrite("support")

from support import backends, tuning  # noqa: E402

MARKERS = (
    "backends(*names): run on these back ends only",
    "not_emulated: too many elements or kernels for the emulator",
    "huge: over 2**31 elements; needs a GPU with 16 GiB free",
)


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        action="append",
        choices=list(backends.BACKENDS),
        help="test this back end; may be repeated (default: all that are present)",
    )


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # A back end that was asked for by name must not pass by running nothing.
    for name in config.getoption("backend", None) or ():
        if not backends.is_present(name):
            raise pytest.UsageError(f"--backend {name}: not present on this machine")


def chosen_backends(config):
    return config.getoption("backend", None) or backends.default_names()


def pytest_report_header(config):
    return "back ends: " + ", ".join(chosen_backends(config))


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("backends")
        names = marker.args if marker else list(backends.BACKENDS)
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    chosen = chosen_backends(config)

    def is_wanted(item):
        if "backend" not in getattr(item, "fixturenames", ()):
            return True
        name = item.callspec.params["backend"]
        if name == "emulated" and item.get_closest_marker("not_emulated"):
            return False
        return name in chosen

    items[:] = filter(is_wanted, items)


@pytest.fixture
def backend(request):
    try:
        return backends.load(request.param)
    except backends.UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def tune():
    """Changes tuning numbers until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda **numbers: stack.enter_context(tuning.tuned(numbers))


@pytest.fixture
def dask_in_one_thread():
    with pytest.importorskip("dask").config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def gpu_memory(backend, tmp_path_factory):
    """A function that skips unless PyTorch can have so much. Such tests take turns."""

    def require(gibibytes):
        backend.torch.cuda.empty_cache()
        if backend.torch.cuda.mem_get_info()[0] < gibibytes << 30:
            pytest.skip(f"needs {gibibytes} GiB of free GPU memory")

    with open(tmp_path_factory.getbasetemp().parent / "gpu-memory.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield require
        backend.torch.cuda.empty_cache()
