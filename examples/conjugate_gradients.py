"""Solves a symmetric positive definite system by conjugate gradients, on the CPU and on a GPU.

    python conjugate_gradients.py bcsstk16.mtx.gz

Every sum is monofold's, so both devices take the same number of steps and end in the same bits.
"""

import sys
from typing import Any

import monofold as mf
import numpy as np
import scipy.io
from devices import CPU, Device, find_gpu, fingerprint, put_matrix

TOLERANCE = 1e-10
MOST_STEPS = 10_000


def solve(A: mf.CsrMatrix, b: Any) -> tuple[Any, int]:
    x = 0 * b
    residual = direction = b
    square = mf.vecdot(residual, residual)
    limit = TOLERANCE**2 * square
    for step in range(MOST_STEPS):
        if square <= limit:
            return x, step
        image = A @ direction
        length = square / mf.vecdot(direction, image)
        x = x + length * direction
        residual = residual - length * image
        square, previous = mf.vecdot(residual, residual), square
        direction = residual + square / previous * direction
    raise ArithmeticError(f"no solution after {MOST_STEPS} steps")


def report(device: Device, matrix: Any) -> None:
    A = put_matrix(device, matrix)
    b = A @ device.put(np.ones(A.shape[1]))
    x, steps = solve(A, b)
    residual = float(mf.vector_norm(b - A @ x) / mf.vector_norm(b))
    bits = fingerprint(device.get(x))
    print(f"{steps} steps, residual {residual:.1e}, bits {bits} on {device.name}")


def main() -> None:
    matrix = scipy.io.mmread(sys.argv[1], spmatrix=False).tocsr()
    for device in filter(None, [CPU, find_gpu()]):
        report(device, matrix)


if __name__ == "__main__":
    main()
