"""The gradient of a recurrence along rows, as docs/formulas.md defines it.

A row that is taken again in a loop has only float64's range here.
"""

import numpy as np

from support.definition import finished
from support.exact_fma import fma

RUN = 16


def of_steps(g, b, a, state, adjoint):
    earlier, of_b = np.empty_like(a), np.empty_like(a)
    for k in range(len(a)):
        earlier[k], state = state, fma(a[k], state, b[k])
    for k in reversed(range(len(a))):
        of_b[k] = adjoint + g[k]
        adjoint = of_b[k] * a[k]
    return of_b, of_b * earlier, adjoint


def in_runs(g, b, a, start):
    runs = [slice(i, i + RUN) for i in range(0, len(a), RUN)]
    states, maps = [start], []
    for run in runs:
        product, term, gradient = 1.0, 0.0, 0.0
        for gate, own, grad in zip(a[run], b[run], g[run], strict=True):
            product, term = product * gate, fma(gate, term, own)
            gradient = fma(product, grad, gradient)
        states.append(fma(product, states[-1], term))
        maps.append((product, gradient))
    of_b, of_a, adjoint, growth = np.empty_like(a), np.empty_like(a), 0.0, 1.0
    is_lost = (abs(a) > 256).any(0)
    for i, (product, gradient) in reversed(list(enumerate(maps))):
        run = runs[i]
        of_b[run], of_a[run], _ = of_steps(g[run], b[run], a[run], states[i], adjoint)
        adjoint, growth = (
            fma(product, adjoint, gradient),
            np.maximum(abs(np.float32(product)) * growth, 1),
        )
        is_lost |= growth > 2.0**64
    return (of_b, of_a, adjoint), is_lost


@np.errstate(all="ignore")
def of_rows(grad, b, a, initial=0.0, starts_with_initial=False):
    """Of b, a and the initial states."""
    g, terms, gates = (x.T.astype(np.float64) for x in (grad, b, a))
    start, first = np.zeros(len(a)) + initial, 0
    if starts_with_initial:
        first, g = g[0], np.pad(g[1:], ((0, len(gates) + 1 - len(g)), (0, 0)))
    parts, is_lost = in_runs(g, terms, gates, start)
    again = of_steps(g, terms, gates, start, 0.0) if is_lost.any() else parts
    of_b, of_a, of_initial = (np.where(is_lost, *each) for each in zip(again, parts, strict=True))
    pairs = (of_b, a.dtype), (of_a, a.dtype), (of_initial + first, np.dtype(np.float32))
    return tuple(finished(x.T.astype(np.float32) + 0, dtype) for x, dtype in pairs)
