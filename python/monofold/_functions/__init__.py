"""The public functions along axes: their signatures and documentation."""
