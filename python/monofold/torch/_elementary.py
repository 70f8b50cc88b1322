"""Powers of two, `exp` and `log`, with the same bits on every device, which PyTorch's lack."""

import math

import torch
from torch import Tensor

import monofold as mf
from monofold.torch._arithmetic import corrected, times


def exponent_of(x: Tensor) -> Tensor:
    """As `frexp` gives it. An infinity counts as the largest number."""
    return torch.frexp(x.detach().nan_to_num()).exponent


def power_of_two(exponent: Tensor, dtype: torch.dtype) -> Tensor:
    """The nearest that is a normal number, as is its reciprocal."""
    most = 1022 if dtype == torch.float64 else 126
    return exponent.clamp(-most, most).to(dtype).exp2()  # which is exact for whole numbers


def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    half, real = exponent >> 1, x.dtype.to_real()
    return times(times(x, power_of_two(half, real)), power_of_two(exponent - half, real))


def exp(x: Tensor) -> Tensor:
    share, rest = mf.softmax(torch.stack((x, torch.zeros_like(x))), 0)
    return share / rest


def log(x: Tensor) -> Tensor:
    """Of positive float64. The error is small beside 1, which is what an exponent needs."""

    def series() -> Tensor:
        # log(fraction / centre) is 2 atanh(t).
        (fraction, exponent), centre = torch.frexp(x), math.sqrt(0.5)
        t = (fraction - centre) / (fraction + centre)
        square, total = t * t, torch.zeros_like(t)
        for power in range(19, 0, -2):
            total.mul_(square).add_(2 / power)
        return (exponent.double() - 0.5) * math.log(2) + t * total

    return corrected(x.log, series)
