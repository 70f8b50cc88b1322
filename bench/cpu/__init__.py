"""The CPU back end beside NumPy, SciPy and PyTorch. Run `python -m bench.cpu --help`."""

import os

# After a call, PyTorch's threads would otherwise spin for 200 ms, into the next contender's turn.
os.environ.setdefault("KMP_BLOCKTIME", "1")
