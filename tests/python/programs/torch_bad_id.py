"""Prints the error of an id out of range on a GPU, which ends the process's use of it."""

import torch
from monofold.torch import reproducible

x, ids = torch.ones(2, device="cuda"), torch.tensor([0, 2], device="cuda")
try:
    with reproducible():
        x.index_add(0, ids, x).tolist()
except RuntimeError as error:
    print(error)
