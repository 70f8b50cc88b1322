"""The CPU back end beside NumPy, SciPy and PyTorch. Run `python -m bench.cpu --help`."""
