"""An exported PyTorch program with every dense operator, as each version of the schemas had them.

A change of a schema adds a file, with `python -m support.exported N` in tests/python, on the oldest
PyTorch at hand. None is ever changed.
"""

import sys

import monofold as mf
import torch

from support.saved import FOLDER


class DenseCalls(torch.nn.Module):
    def forward(self, x, y):
        return (
            mf.reduce(("argmax_margin", "sum", mf.ops.var(ddof=1)), x, 1, keepdims=True)[2],
            mf.vector_norm(x, ord=3, dtype=torch.float64),
            mf.vecdot(x, y),
            mf.cumprod(x, 0, exclusive=True, reverse=True),
            mf.logcumsumexp(x, 1, include_initial=True),
            mf.linear_recurrence(y, x, 1, initial=y[0]),
            mf.linear_recurrence(0.5, x, 0, initial=2),
            mf.softmax(x, (0, 1)),
            mf.log_softmax(x.bfloat16()),
            mf.top_k(x, 2, mode="smallest").values,
        )


def inputs():
    return torch.linspace(-2, 3, 12).view(3, 4), torch.linspace(1, -1, 4)


def write(version):
    program = torch.export.export(DenseCalls(), inputs())
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It has the writer's paths.
    torch.export.save(program, FOLDER / f"exported{version}.pt2")


if __name__ == "__main__":
    write(int(sys.argv[1]))
