"""`monofold info`, `verify` and `bench`."""

import re

import monofold as mf
import numpy as np
import pytest
from monofold import _core, _frozen
from monofold._bench import TITLES
from monofold._bench.numpy import FUNCTIONS
from monofold._cli import bench, bench_cases
from support import command, marks
from support.processes import run_python

pytestmark = pytest.mark.usefixtures("backend")
on_cpu = marks.on("numpy")

SMALL = ("bench", "--megabytes", "0.05")
CASES = [case for case, _ in bench_cases.cases(0)]


def info():
    return dict(
        re.split(r"\s{2,}", line, maxsplit=1) for line in command.printed("info").splitlines()
    )


def table(text):
    """Each case's cells, by their column's name."""
    _, head, *lines = text.strip().splitlines()
    return [dict(zip(head[32:].split(), line[32:].split(), strict=True)) for line in lines]


@pytest.fixture
def no_gpu(monkeypatch):
    def check_gpu():
        raise RuntimeError("the cause")

    monkeypatch.setattr(_core, "check_gpu", check_gpu)


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(bench, "TURNS", 1)
    monkeypatch.setattr(bench, "BATCH_SECONDS", 0)


@on_cpu
def test_info_shows_the_cpu_and_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MONOFOLD_CACHE_DIR", str(tmp_path))
    _core.store_in_cache("key", b"binary")
    shown = info()
    assert f"{mf.get_cpu_isa()}, {mf.get_num_threads()} thread" in shown["CPU"]
    assert shown["Cache"] == f"{tmp_path}, 1 kernel, 0.0 MB"
    assert f"numpy {np.__version__}" in shown["Packages"]
    assert ("GPU" in shown) != mf.cuda_available()

    monkeypatch.setenv("MONOFOLD_CACHE_DIR", str(command.file(tmp_path, "") / "cache"))
    assert "not writable" in info()["Cache"]


@marks.raw_cuda
def test_info_shows_the_gpu():
    shown = info()
    assert "GPU" not in shown
    assert re.fullmatch(r".+, sm_\d+, \d+ multiprocessors, \d+ GiB", shown["GPU 0"])
    assert re.fullmatch(r"CUDA 1\d\.\d+", shown["Driver"])
    assert re.fullmatch(r"\d+\.\d+, .*libnvrtc.*", shown["NVRTC"])


@marks.on("emulated")
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"MONOFOLD_EMULATOR_ARCH": "70"}, "needs sm_75 or later, but this GPU is sm_70"),
        ({"MONOFOLD_NVRTC": "absent.so"}, "MONOFOLD_NVRTC cannot be loaded"),
    ],
)
def test_info_says_why_a_gpu_cannot_be_used(setting, cause):
    text = run_python("-m", "monofold", "info", **setting)
    assert re.search(f"(?m)^GPU +unavailable: .*{cause}", text)
    assert "Emulated GPU" in text


@on_cpu
def test_a_missing_gpu_is_explained_and_never_replaced(tmp_path, no_gpu):
    path = command.file(tmp_path, np.eye(2))
    assert info()["GPU"] == "unavailable: the cause"
    for words in (["sum", path], ["spmv", path], ["verify"], ["bench"]):
        assert "unavailable: the cause" in command.refused(*words, "--device", "cuda")


@on_cpu
def test_verify_passes(no_gpu):
    cpu, gpu = command.printed("verify").splitlines()
    assert int(re.search(r"all (\d+) match", cpu)[1]) >= len(_frozen.hashes())
    assert gpu == "GPU: not checked: the cause"


@marks.on("driver")
def test_verify_passes_on_the_gpu():
    assert re.match(r"GPU, .*: all \d+ match", command.printed("verify", "--device", "cuda"))


@on_cpu
def test_verify_fails_on_one_wrong_bit(monkeypatch):
    def off_by_one(*arguments, right=mf.softmax, **options):
        result = right(*arguments, **options)
        result.to_numpy().reshape(-1).view(np.uint8)[:1] ^= 1
        return result

    monkeypatch.setattr(mf, "softmax", off_by_one)
    status, out, _ = command.run("verify", "--device", "cpu")
    assert status == 1
    assert re.search(r"DIFFER.*\n  softmax.*expected \w+, got \w+", out)


@marks.on("numpy", "torch-cpu", "jax-cpu", "cupy", "torch-cuda", "jax-cuda")
def test_bench_times_each_case_beside_a_peer(backend, briefly):
    pytest.importorskip("scipy.sparse")
    peer = backend.name.split("-")[0]
    device = "cuda" if backend.name.endswith(("cuda", "cupy")) else "cpu"
    rows = table(command.printed(*SMALL, "--device", device, "--peer", peer))
    assert len(rows) == len(CASES)
    for row in rows[: -1 if peer == "jax" else None]:
        assert re.fullmatch(r"[\d,]+", row["monofold"])
        assert re.fullmatch(r"[\d,]+", row[TITLES[peer]])


@on_cpu
@pytest.mark.parametrize("function", sorted({case.operator for case in CASES}))
def test_bench_stops_at_a_wrong_result_of_ours(monkeypatch, briefly, function):
    right = getattr(mf, function)

    def wrong(*arguments, **options):
        result = right(*arguments, **options)
        return (result[0], result[1] + 1) if isinstance(result, tuple) else result + 1

    monkeypatch.setattr(mf, function, wrong)
    status, out, err = command.run(*SMALL, "--device", "cpu", "--peer", "numpy")
    assert status == 1
    assert re.search(f"result of {function}.* is wrong", err)
    assert not re.search(f"(?m)^{function}[ ,]", out)


@on_cpu
def test_bench_does_not_time_a_peer_that_is_wrong_or_fails(monkeypatch, briefly):
    monkeypatch.setitem(FUNCTIONS, "softmax", {"": lambda x, axis: x})
    monkeypatch.setitem(FUNCTIONS, "top_k", {"": lambda x, k, axis: 1 / 0})
    rows = table(command.printed(*SMALL, "--device", "cpu", "--peer", "numpy"))
    found = {case.operator: row for case, row in zip(CASES, rows, strict=True)}
    assert (found["softmax"]["NumPy"], found["softmax"]["speed-up"]) == ("wrong", "-")
    assert found["top_k"]["NumPy"] == "failed"
