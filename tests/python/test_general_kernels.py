"""A call runs on a general kernel, with the same bits, while its tuned one compiles."""

import numpy as np
import pytest
from support import inputs, marks
from support.checks import check
from support.processes import run_program
from support.top_k import check_top_k

SHAPES = [(1, 1, 1), (300, 3, 1), (2, 9001, 1), (1, 700, 45), (3, 50, 7), (1, 2, 900)]


@marks.on("cupy", "emulated")
@marks.types(["float32", "bfloat16", "float64"], emulated=["float32"])
@marks.each(
    "function",
    ["sum", "argmax", "var", "cumsum", "cumprod", "softmax", "top_k"],
    emulated=["sum", "cumsum", "softmax", "top_k"],
)
def test_a_general_kernel_takes_any_shape_and_layout(backend, tune, function, dtype):
    tune(only_general_kernels=1)
    for shape in SHAPES:
        x = inputs.values(shape, dtype)
        for view in (x, np.asfortranarray(x)[:, ::-1]):
            if function == "top_k":
                check_top_k(backend, view, min(shape[1], 2), axis=1)
            else:
                check(backend, function, view, axis=1)


@marks.raw_cuda
def test_tuned_kernels_compile_meanwhile_and_are_on_disk_at_exit(backend, tmp_path):
    def kernels_after(mode):
        settings = {"MONOFOLD_COMPILE": mode, "MONOFOLD_CACHE_DIR": str(tmp_path)}
        assert run_program("new_shapes", backend.name, **settings) == "done"
        return sorted(tmp_path.glob("*.kernel"))

    # One for each shape, and the general one.
    kernels = kernels_after("background")
    assert len(kernels) == 4
    assert kernels_after("wait") == kernels


@marks.raw_cuda
def test_an_unknown_mode_of_compiling(backend, monkeypatch):
    monkeypatch.setenv("MONOFOLD_COMPILE", "later")
    with pytest.raises(ValueError, match="MONOFOLD_COMPILE must be background or wait"):
        check(backend, "nanargmin", inputs.values((77, 3, 2), "float16"), axis=(0, 2))
