"""What Dask, MPI and torch.distributed do with parts of an array."""
