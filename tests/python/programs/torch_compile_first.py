"""Compiles a call before anything has imported monofold.torch."""

import sys

import monofold as mf

print("torch" in sys.modules)

import torch  # noqa: E402

total = torch.compile(lambda x: mf.sum(x * 2), backend="aot_eager", fullgraph=True)
print(total(torch.ones(3, device=sys.argv[1])).item())
