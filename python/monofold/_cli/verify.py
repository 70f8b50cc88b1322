"""`monofold verify`."""

import time
from argparse import Namespace

import monofold as mf
from monofold import _core, _frozen
from monofold._cli import gpu

_MOST_SHOWN = 10


def _check(label: str, device: str, everything: bool) -> bool:
    start = time.perf_counter()
    checked, mismatches = _frozen.verify(device, everything=everything)
    verdict = f"{len(mismatches)} of {checked} DIFFER" if mismatches else f"all {checked} match"
    print(f"{label}: {verdict} ({time.perf_counter() - start:.1f} s)", flush=True)
    for case, expected, actual in mismatches[:_MOST_SHOWN]:
        print(f"  {case}: expected {expected}, got {actual}")
    return not mismatches


def run(options: Namespace) -> int:
    gpu.require(options.device)
    verdicts = []
    if options.device != "cuda":
        verdicts.append(_check(f"CPU, {mf.get_cpu_isa()}", "cpu", options.all))
    if options.device != "cpu":
        if cause := gpu.why_unavailable():
            print(f"GPU: not checked: {cause}")
        else:
            verdicts.append(_check(f"GPU, {_core.gpus()[0][0]}", "cuda", options.all))
    return 0 if all(verdicts) else 1
