"""The five jobs run from a manylinux wheel, an sdist and a Git URL, each in a fresh environment."""

import email
import json
import resource
import zipfile
from pathlib import Path

import pytest
from workshop import FULL, PROJECT

JOBS = Path(__file__).with_name("jobs_with_numpy.py")
full = pytest.mark.skipif(not FULL, reason="slow: run `make test-packages`")


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


# It comes first, and so times a clean build.
@full
def test_the_wheel_is_small(workshop):
    start = cpu_seconds()
    size = workshop.wheel.stat().st_size
    print(f"The wheel has {size / 1e6:.1f} MB, and took {cpu_seconds() - start:.0f} CPU seconds.")
    assert size < 15e6


def test_the_wheel_holds_the_whole_package_and_nothing_else(workshop):
    sources = workshop.run(
        "git", "-C", workshop.checkout / "python", "ls-files", "monofold"
    ).split()
    assert {"monofold/py.typed", "monofold/_core.pyi"} <= set(sources)
    with zipfile.ZipFile(workshop.wheel) as wheel:
        files = {name for name in wheel.namelist() if ".dist-info/" not in name and name[-1] != "/"}
    (module,) = files.symmetric_difference(sources)
    assert Path(module).match("monofold/_core.*.so")


def test_the_wheel_requires_only_numpy_and_has_the_extras(workshop):
    with zipfile.ZipFile(workshop.wheel) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        metadata = email.message_from_bytes(wheel.read(name))
    required = [each for each in metadata.get_all("Requires-Dist") if "extra ==" not in each]
    assert [each.partition(">")[0] for each in required] == ["numpy"]
    assert {"cli", "cuda", "dask", "jax", "mpi"} <= set(metadata.get_all("Provides-Extra"))


def test_the_manylinux_wheel_needs_only_the_systems_libraries(workshop):
    assert ("manylinux_2_28_" if FULL else "manylinux_2_") in workshop.manylinux.name
    with zipfile.ZipFile(workshop.manylinux) as wheel:
        (module,) = (name for name in wheel.namelist() if ".so" in name)
        path = wheel.extract(module, workshop.folder / "unpacked")
    assert workshop.run("patchelf", "--print-rpath", path).strip() == ""


@pytest.mark.parametrize("form", ["manylinux", "sdist", "git"])
def test_the_five_jobs_run(workshop, form):
    requirement = f"git+file://{workshop.checkout}" if form == "git" else getattr(workshop, form)
    python = workshop.install(form, requirement)
    installed = json.loads(workshop.pip(python, "list", "--format=json"))
    assert {each["name"] for each in installed} == {"monofold", "numpy"}
    no_compiler = {"PATH": str(python.parent), "CXX": "absent"}
    assert workshop.run(python, "-I", JOBS, **no_compiler) == "All five are right.\n"
    version = workshop.run(python, "-c", "import monofold; print(monofold.__version__)")
    assert version.strip() == PROJECT["project"]["version"]
    workshop.run(python, "-c", "import numpy; numpy.save('sales.npy', [1.5, 2.25])")
    assert workshop.run(python.with_name("monofold"), "sum", "sales.npy") == "3.75\n"


@full
def test_the_extras_can_be_installed_together(workshop):
    extras = ",".join(PROJECT["project"]["optional-dependencies"])
    python = workshop.install("extras", f"{workshop.wheel}[{extras}]")
    load = (
        "from cuda import pathfinder; print(pathfinder.load_nvidia_dynamic_lib('nvrtc').abs_path)"
    )
    assert workshop.run(python, "-c", load).startswith(str(python.parents[1]))
    traced = "import jax, monofold; print(jax.jit(monofold.cumsum)(jax.numpy.ones(3)))"
    assert workshop.run(python, "-c", traced) == "[1. 2. 3.]\n"
    (workshop.folder / "sales.csv").write_text("amount\n1.5\n2.25\n")
    printed = workshop.run(python.with_name("monofold"), "sum", "sales.csv")
    assert printed.split() == ["column,sum", "amount,3.75"]
