"""The gradient rules, which PyTorch and JAX share."""
