"""The scan of cuda-cccl's CUB that repeats from run to run, on one GPU."""

from functools import partial

from bench.contenders.cub import latest_scan_forms
from bench.native import library

forms = partial(latest_scan_forms, "run_to_run")
version = partial(library.library_version, "cub_latest")
