"""Every back end, instruction set and thread count gives the frozen bits."""

import contextlib

import monofold as mf
import numpy as np
import pytest
from monofold import _frozen
from monofold._frozen import cases, inputs
from support import frozen, kernels, marks, tuning
from support.isas import present_isas, settings_restored
from support.processes import run_python

FUNCTIONS = sorted({case.function for case in cases.OPERATORS})
on_cpu = pytest.mark.usefixtures("backend")


def test_the_generator_is_splitmix64():
    assert inputs.words(2, seed=0).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_every_case_has_a_hash_and_every_function_a_case():
    assert sorted(case.name for case in cases.ALL) == sorted(_frozen.hashes())
    takes_arrays = {
        name
        for name in mf.__all__
        if name.islower() and ">>> " in (getattr(mf, name).__doc__ or "") and name != "scan"
    }
    assert takes_arrays - {case.function for case in cases.ALL} == {
        "set_cpu_isa",
        "set_num_threads",
    }


@marks.on("numpy")
@on_cpu
@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=marks.slow)], ids=["sample", "all"])
def test_the_hashes_are_the_definitions(stride):
    for case in cases.ALL[1::stride] if stride > 1 else cases.ALL:
        assert frozen.defined_hash(case) == _frozen.hashes()[case.name], case.name


@marks.on("numpy")
@on_cpu
@pytest.mark.parametrize("isa", present_isas())
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_cpu(isa, threads):
    with settings_restored(), tuning.tuned({"cpu_task_length": 1024} if threads == 5 else {}):
        mf.set_cpu_isa(isa)
        mf.set_num_threads(threads)
        report = _frozen.verify("cpu")
    assert report.mismatches == []
    assert report.checked > len(cases.ALL)


@marks.on("numpy")
@on_cpu
def test_one_wrong_bit_is_reported(monkeypatch):
    def one_bit_off(x, axis):
        result = cumsum(x, axis)
        result.host.view(np.uint32).ravel()[-1] ^= 1
        return result

    cumsum = mf.cumsum
    monkeypatch.setattr(mf, "cumsum", one_bit_off)
    monkeypatch.setattr(cases, "ALL", cases.FAMILIES)
    assert [found.case for found in _frozen.verify().mismatches] == [
        "cumsum(float32[1000003], axis=0)",
        "cumsum(float32[3001, 33], axis=0)",
        "cumsum(float32[3001, 33], axis=0) in Fortran order",
    ]


def test_an_unknown_device():
    with pytest.raises(ValueError, match="device"):
        _frozen.verify("gpu")


@marks.on("numpy", "torch-cpu", "cupy", "torch-cuda", "jax-cpu", "jax-cuda")
def test_every_family_through_an_array_library(backend):
    # The hashes are of int64 indices.
    with backend.jax.enable_x64(True) if "jax" in backend.name else contextlib.nullcontext():
        assert frozen.mismatches(backend, cases.FAMILIES) == []


@marks.on("emulated")
def test_a_sample_in_the_emulator(backend, monkeypatch):
    sample = [c for c in cases.OPERATORS if c.dtype == "float32" and c.function in ("sum", "spmv")]
    elementwise = [case for case in cases.FAMILIES if case.function == "elementwise"]
    monkeypatch.setattr(cases, "FAMILIES", [*sample[:2], elementwise[0]])
    assert _frozen.verify("cuda") == (3, [])


@marks.slow
@marks.on("emulated")
@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_operator_and_type_in_the_emulator(backend, function):
    chosen = [case for case in cases.OPERATORS if case.function == function]
    assert frozen.mismatches(backend, chosen) == []


def verify_in_a_new_process(everything, **environment):
    program = f"from monofold import _frozen; print(_frozen.verify('cuda', {everything=}))"
    return run_python("-c", program, timeout=3600, **environment)


@marks.raw_cuda
@marks.slow_if_emulated
@pytest.mark.parametrize("portable", ["0", "1"], ids=["own", "fallback"])
def test_verify_reaches_every_family_of_kernels(backend, tmp_path, portable):
    printed = verify_in_a_new_process(
        False, MONOFOLD_PORTABLE_KERNELS=portable, MONOFOLD_CACHE_DIR=str(tmp_path)
    )
    assert printed == f"Report(checked={len(cases.FAMILIES)}, mismatches=[])"

    assert ("-DMONOFOLD_PORTABLE_KERNELS" in kernels.keys_in(tmp_path)) == (portable == "1")
    assert kernels.families() - kernels.families_in(tmp_path) == set()


@marks.slow
@marks.on("driver")
@pytest.mark.parametrize("portable", ["0", "1"], ids=["own", "fallback"])
def test_every_operator_and_type_on_a_gpu(backend, portable):
    printed = verify_in_a_new_process(True, MONOFOLD_PORTABLE_KERNELS=portable)
    assert printed == f"Report(checked={len(cases.ALL)}, mismatches=[])"
