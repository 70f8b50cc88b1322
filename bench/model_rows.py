"""`python -m bench.model_rows` times a model's loss, norms and sampling beside their peers.

On a GPU the peers are PyTorch, torch.compile, and if they are installed liger-kernel and
flashinfer-python. On the CPU the peer is PyTorch, and the arrays have a sixteenth of the rows.
"""

import argparse
import ctypes
import functools
import importlib.util
import re
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import monofold as mf
import torch
from monofold._bench.timing import Call, Timer, as_tuple
from torch import Tensor
from torch.nn import functional

from bench.native.library import bind, current_stream, scratch_like
from bench.roofs import measure_roofs
from bench.tables import number, table
from bench.timing import GPU, captured

VOCABULARY = 151_936
WIDTHS = (512, 1024, 2047, 4096, 5120, 8191, 16_384)
EPS, TOP_P = 1e-6, 0.9
CONTENDERS = ("monofold", "PyTorch", "torch.compile", "Liger", "FlashInfer")
IS_GPU = torch.cuda.is_available()
DEVICE, SHRINK = ("cuda", 1) if IS_GPU else ("cpu", 16)

Function = Callable[..., Any]


@dataclass
class Job:
    name: str
    arrays: Callable[[], Sequence[Tensor]]
    functions: dict[str, Function]
    # How often memory must pass an array as large as the first.
    passes: int
    has_backward: bool = False
    is_captured: bool = IS_GPU
    is_random: bool = False


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def with_peers(ours: Function, theirs: Function, liger: Function | None = None) -> dict[str, Any]:
    functions = {"monofold": ours, "PyTorch": theirs}
    if IS_GPU:
        functions["torch.compile"] = torch.compile(theirs, dynamic=False)
    if IS_GPU and liger and importlib.util.find_spec("liger_kernel"):
        functions["Liger"] = lambda *arrays: liger(
            importlib.import_module("liger_kernel.transformers.functional"), *arrays
        )
    return functions


def both_ways(name: str, arrays: Any, functions: Any, passes: Any, **more: bool) -> Iterator[Job]:
    yield Job(name, arrays, functions, passes[0], **more)
    yield Job(f"{name}, with backward", arrays, functions, passes[1], True, **more)


def losses() -> Iterator[Job]:
    rows = 4096 // SHRINK
    functions = with_peers(
        lambda x, t: mf.cross_entropy(x, t, dtype=torch.float32),
        lambda x, t: functional.cross_entropy(x.float(), t, reduction="none"),
        lambda liger, x, t: liger.liger_cross_entropy(x, t, reduction="none"),
    )

    def arrays() -> list[Tensor]:
        return [normal(rows, VOCABULARY), torch.randint(VOCABULARY, (rows,), device=DEVICE)]

    # Liger waits for the GPU, and so cannot be captured.
    shape = f"{rows} x {VOCABULARY}"
    yield from both_ways(f"cross_entropy {shape}", arrays, functions, (1, 3), is_captured=False)
    functions = with_peers(
        lambda x: mf.entropy(x, -1, dtype=torch.float32),
        lambda x: torch.special.entr(x.float().softmax(-1)).sum(-1),
    )
    yield from both_ways(f"entropy {shape}", lambda: arrays()[:1], functions, (1, 3))


def norms(width: int) -> Iterator[Job]:
    rows = (1 << 27) // width // SHRINK
    rms = with_peers(
        lambda x, w: mf.rms_norm(x, w, eps=EPS),
        lambda x, w: functional.rms_norm(x, (width,), w, EPS),
        lambda liger, x, w: liger.liger_rms_norm(x, w, EPS, in_place=False),
    )
    layer = with_peers(
        lambda x, w, b: mf.layer_norm(x, w, b, eps=EPS),
        lambda x, w, b: functional.layer_norm(x, (width,), w, b, EPS),
        lambda liger, x, w, b: liger.liger_layer_norm(x, w, b, EPS),
    )

    def arrays(weights: int) -> list[Tensor]:
        return [normal(rows, width), *(normal(width) for _ in range(weights))]

    yield from both_ways(f"rms_norm {rows} x {width}", lambda: arrays(1), rms, (2, 5))
    yield from both_ways(f"layer_norm {rows} x {width}", lambda: arrays(2), layer, (2, 5))


def gradients() -> Iterator[Job]:
    rows, batch = 32_768 // SHRINK, 8 if IS_GPU else 1
    softmax = with_peers(mf.softmax, lambda x: x.softmax(-1))
    name = f"softmax {rows} x 4096, with backward"
    yield Job(name, lambda: [normal(rows, 4096)], softmax, 5, True)

    def steps() -> list[Tensor]:
        a, b = (normal(batch, 4096, 2048, dtype=torch.float32) for _ in "ab")
        return [a.sigmoid(), b]

    recurrence = {"monofold": lambda a, b: mf.linear_recurrence(a, b, 1)}
    name = f"linear_recurrence {batch} x 4096 x 2048 f32, with backward"
    yield Job(name, steps, recurrence, 8, True)


def sample_by_sorting(top_k: int | None, logits: Tensor, u: Tensor) -> Tensor:
    values, indices = logits.topk(top_k) if top_k else logits.sort(descending=True)
    running = values.softmax(-1).cumsum(-1)
    total = running.gather(-1, (running < TOP_P).sum(-1, keepdim=True))
    return indices.gather(-1, (running < total * u[:, None]).sum(-1, keepdim=True))


def sample_by_flashinfer(top_k: int | None, logits: Tensor, u: Tensor) -> Tensor:
    index, scratch = torch.empty_like(u, dtype=torch.int32), scratch_like(u, 1 << 20)
    outputs = torch.empty_like(logits), index, torch.empty_like(u, dtype=torch.bool)
    options = top_k or 0, ctypes.c_float(TOP_P), scratch, len(scratch), current_stream()
    bind("flashinfer", "sample", logits, *outputs, *logits.shape, *options)()
    return index


def samples(rows: int, top_k: int | None, spread: float) -> Job:
    functions: dict[str, Function] = {
        "monofold": lambda x, u: mf.sample(x, u, top_k=top_k, top_p=TOP_P),
        "PyTorch": functools.partial(sample_by_sorting, top_k),
    }
    if IS_GPU:
        functions["FlashInfer"] = functools.partial(sample_by_flashinfer, top_k)

    def arrays() -> list[Tensor]:
        logits = spread * normal(rows, VOCABULARY, dtype=torch.float32)
        return [logits, torch.rand(rows, device=DEVICE)]

    name = (
        f"sample {rows} x {VOCABULARY} f32, deviation {spread}, top-p{' and top-k' * bool(top_k)}"
    )
    return Job(name, arrays, functions, 1, is_random=True)


def jobs() -> Iterator[Job]:
    yield from losses()
    for width in WIDTHS:
        yield from norms(width)
    yield from gradients()
    for rows in (1, 32, 256) if IS_GPU else (1, 32):
        yield from (samples(rows, top_k, spread) for spread in (4, 0.1) for top_k in (None, 50))


def call_of(job: Job, function: Function, arrays: Sequence[Tensor]) -> Call:
    if not job.has_backward:
        return Call(lambda: function(*arrays))
    leaves = [x.detach().requires_grad_() if x.is_floating_point() else x for x in arrays]
    wanted, like = [x for x in leaves if x.requires_grad], function(*leaves)
    torch.manual_seed(1)
    grad = torch.randn(like.shape, device=DEVICE).to(like.dtype)
    return Call(lambda: torch.autograd.grad(function(*leaves), wanted, grad))


def measure(job: Job, wanted: Sequence[str]) -> tuple[int, dict[str, float]]:
    """The bytes that must move, and each contender's microseconds."""
    torch.compiler.reset()
    torch.manual_seed(0)
    arrays, calls = job.arrays(), {}
    for name in filter(job.functions.__contains__, wanted):
        # Liger's cross-entropy overwrites its input.
        own = [x.clone() for x in arrays] if name == "Liger" else arrays
        try:
            calls[name] = call_of(job, job.functions[name], own)
            result = calls[name].run()
        except RuntimeError as error:
            if name == "monofold":
                raise
            print(f"{name} is left out of {job.name}: {str(error)[:200]}")
            calls.pop(name, None)
            continue
        if name == "PyTorch" and not job.is_random:
            ours, theirs = as_tuple(calls["monofold"].run())[0], as_tuple(result)[0]
            torch.testing.assert_close(ours[:64], theirs[:64], rtol=0.05, atol=0.05)
    if job.is_captured:
        calls = {name: captured(call) for name, call in calls.items()}
    times = (GPU if IS_GPU else Timer()).in_turns(calls)
    return job.passes * arrays[0].nbytes, {k: 1e6 * statistics.median(v) for k, v in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    only, lines = parser.parse_args().only, []
    if IS_GPU:
        torch.cuda.set_stream(torch.cuda.Stream())
    roofs = measure_roofs() if IS_GPU else {}
    for job in jobs():
        if re.search(only, job.name):
            moved, times = measure(job, CONTENDERS)
            cells = [number(times[name]) if name in times else "" for name in CONTENDERS]
            roof = roofs.get("read" if job.passes == 1 else "copy")
            share = f"{1e6 * moved / times['monofold'] / roof:.0%}" if roof else ""
            lines.append([job.name, share, *cells])
            print(*lines[-1], sep=" | ", file=sys.stderr)
    device = torch.cuda.get_device_name() if IS_GPU else f"{torch.get_num_threads()} threads"
    print(f"Microseconds on {device}, PyTorch {torch.__version__}, bfloat16 unless said\n")
    print(table(["Job", "Share of the roof", *CONTENDERS], lines))


if __name__ == "__main__":
    main()
