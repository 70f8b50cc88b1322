"""The default scan of the CUB that the cuda-cccl package holds, which is newer than a toolkit's."""

from functools import partial

from bench.contenders.cub import latest_scan_forms
from bench.native import library

forms = partial(latest_scan_forms, "not_guaranteed")
version = partial(library.library_version, "cub_latest")
