"""A model's loss, and its next token."""

from typing import Any

from monofold._calls import entry_point
from monofold.ops import IndexLogProbability

__all__ = ["cross_entropy", "sample"]

_cross_entropy, _sample = entry_point("cross_entropy"), entry_point("sample")


def cross_entropy(
    logits: Any,
    target: Any,
    axis: int = -1,
    *,
    ignore_index: int | None = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """For each row, `0 - log_softmax(logits)[target]`, with those bits but in one pass.

    `target` has integers, and broadcasts to the shape of `logits` without the axis. A row whose
    target is `ignore_index` gives 0. Any other target that is out of range is an error on the CPU,
    and gives NaN on a GPU. `dtype` is as in `softmax`.

    >>> cross_entropy([[0.0, 0.0], [5.0, 1.0]], [1, -100], ignore_index=-100)
    array([0.69314718, 0.        ])
    """
    return _cross_entropy(logits, target, axis, ignore_index, dtype, False, out, stream, None)


def sample(
    logits: Any,
    u: Any,
    temperature: Any = 1,
    top_k: Any = None,
    top_p: Any = None,
    min_p: Any = None,
    *,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> IndexLogProbability:
    """Draws an element of each row along the last axis, by a uniform number `u` from 0 to 1.

    `top_k` keeps the k largest logits. `top_p` keeps the fewest of those that have that share of
    their probability, and `min_p` drops what has less than that share of the largest probability.
    `u` and each option is a number, or an array that broadcasts with the rows. Temperature 0 gives
    the `argmax`. `log_probability` is the `log_softmax` of the logits as given.

    >>> sample(np.log([0.1, 0.2, 0.7]), [0.1, 0.5], top_p=0.8).index
    array([1, 2])
    """
    options = temperature, top_k, top_p, min_p
    result: IndexLogProbability = _sample(logits, u, *options, dtype, out, stream, None)
    return result
