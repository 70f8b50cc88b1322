"""`monofold info`."""

import os
import platform
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import monofold as mf
from monofold import _core
from monofold._cli import gpu
from monofold._cli.messages import counted

_PACKAGES = re.compile(
    r"numpy|scipy|pyarrow|torch|jax|cupy(-cuda\w+)?|dask|mpi4py|tqdm|cuda-pathfinder"
)


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"(?m)^model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return found[1] if found else platform.machine()


def cpu() -> str:
    return f"{processor()}, {mf.get_cpu_isa()}, {counted(mf.get_num_threads(), 'thread')}"


def _driver() -> str:
    version = _core.driver_version()
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


def _nvrtc() -> str:
    major, minor, path = _core.nvrtc()
    return f"{major}.{minor}, {os.fsdecode(path)}"


def _cache() -> str:
    if not (name := os.fsdecode(_core.cache_folder())):
        return "none: set MONOFOLD_CACHE_DIR"
    folder = Path(name).absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    sizes = [file.stat().st_size for file in folder.glob("*.kernel")]
    state = f"{folder}, {counted(len(sizes), 'kernel')}, {sum(sizes) / 1e6:.1f} MB"
    is_writable = nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
    return state if is_writable else f"{state}; not writable, so new kernels are not kept"


def _packages() -> str:
    """Without importing them, which takes seconds."""
    found = {(each.name or "").lower().replace("_", "-") for each in metadata.distributions()}
    names = sorted(filter(_PACKAGES.fullmatch, found))
    return ", ".join(f"{name} {metadata.version(name)}" for name in names)


def _or_why_not(describe: Callable[[], str]) -> str:
    try:
        return describe()
    except (OSError, RuntimeError, ValueError) as error:
        return f"unavailable: {error}"


def _cuda() -> Iterator[tuple[str, str]]:
    if cause := gpu.why_unavailable():
        yield "GPU", f"unavailable: {cause}"
    try:
        driver, gpus = _driver(), _core.gpus()
    except RuntimeError:
        yield "NVRTC", "not looked for, since the driver's version decides which one fits"
        return
    for ordinal, (name, architecture, multiprocessors, size) in enumerate(gpus):
        facts = f"sm_{architecture}, {multiprocessors} multiprocessors, {size / 2**30:.0f} GiB"
        yield f"GPU {ordinal}", f"{name}, {facts}"
    yield "Driver", driver
    yield "NVRTC", _or_why_not(_nvrtc)


def run(options: Namespace) -> int:
    settings = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith("MONOFOLD_") or name == "CUDA_VISIBLE_DEVICES"
    ]
    lines = [
        ("monofold", f"{mf.__version__}, {Path(mf.__file__).parent}"),
        ("Python", f"{platform.python_version()}, {platform.system()} {platform.machine()}"),
        ("CPU", _or_why_not(cpu)),
        *_cuda(),
        ("Cache", _or_why_not(_cache)),
        ("Packages", _packages()),
        ("Settings", " ".join(settings) or "none"),
    ]
    for name, value in lines:
        print(f"{name:<9} {value}")
    return 0
