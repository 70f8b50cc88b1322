"""The headline benchmark: a seeded draw of cases. Run `python -m bench.draw --help`."""

import bench.cpu  # noqa: F401  It sets up PyTorch's threads, which must come before the import.
