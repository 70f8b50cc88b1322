"""monofold beside its peers and the speed of memory. Run `python -m bench --help`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIR = ROOT / "build" / "bench"
