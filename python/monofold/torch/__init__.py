"""monofold inside PyTorch. Importing this registers the operators in `torch.ops.monofold`.

monofold's own functions call those for tensors that require grad or are being traced.
"""

from monofold.torch._reproducible import NotReproducibleWarning, reproducible

__all__ = ["NotReproducibleWarning", "reproducible"]
