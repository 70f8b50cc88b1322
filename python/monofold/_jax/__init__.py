"""monofold inside JAX."""
