"""The normalisations of a model's layers."""

from typing import Any

from monofold._calls import entry_point

__all__ = ["layer_norm", "rms_norm"]

_rms_norm, _layer_norm = entry_point("rms_norm"), entry_point("layer_norm")


def rms_norm(
    x: Any,
    weight: Any = None,
    axis: int | tuple[int, ...] | None = -1,
    *,
    eps: float = 1e-6,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`x / sqrt(mean(x * x) + eps) * weight`, right over the whole finite range.

    `weight` has the shape of the axes that `axis` names, and any real type. Floats keep their type,
    and integers give float64. `dtype` chooses another float type, to which the elements are cast
    first. `out` may be `x` itself.

    >>> rms_norm([3e200, -3e200], [1, 10])
    array([  1., -10.])
    """
    return _rms_norm(x, weight, None, axis, eps, dtype, out, stream, None)


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    axis: int | tuple[int, ...] | None = -1,
    *,
    eps: float = 1e-5,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, also where the mean is large.

    The arguments are those of `rms_norm`, and `bias` has the shape of `weight`.

    >>> layer_norm([1e15 + 1, 1e15 + 3], eps=0)
    array([-1.,  1.])
    """
    return _layer_norm(x, weight, bias, axis, eps, dtype, out, stream, None)
