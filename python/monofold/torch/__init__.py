"""monofold inside PyTorch. Importing this registers the operators in `torch.ops.monofold`.

monofold's own functions call those for tensors that require grad or are being traced.
"""

from monofold.torch._reproducible import NotReproducibleWarning, reproducible
from monofold.torch._strict import NotReproducibleError

__all__ = ["NotReproducibleError", "NotReproducibleWarning", "reproducible"]
