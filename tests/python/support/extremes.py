"""Seeded values from all over a floating type's range, with a kind of its own in each row."""

import numpy as np

from support.dtypes import finfo, from_parts, is_complex


@np.errstate(all="ignore")
def kinds(rng, length, dtype):
    """Rows of float64, by name."""
    info = finfo(dtype)
    top, normal, bottom = info.maxexp - 1, info.minexp, info.minexp - info.nmant

    def signs():
        return rng.choice([-1.0, 1.0], length)

    def sizes(low, high):
        return np.ldexp(rng.uniform(1, 1.99, length), rng.integers(low, high + 1, length))

    def around(exponent):
        return np.ldexp(rng.standard_normal(length).clip(-1.99, 1.99), exponent)

    def with_some(values, special, share=0.1):
        return np.where(rng.random(length) < share, special, values)

    somewhere, half = rng.integers(normal, top), sizes(top // 2, top)[: length // 2]
    return {
        "ordinary": around(0),
        "whole range": signs() * sizes(bottom, top),
        "one scale": around(somewhere),
        "large mean": np.ldexp(1 + rng.integers(0, 8, length) * float(info.eps), somewhere),
        "largest": signs() * sizes(top - 1, top),
        "large and equal": np.full(length, float(info.max)),
        "squares overflow": around(top // 2),
        "squares underflow": around(normal // 2 - rng.integers(info.nmant)),
        "subnormal": signs() * sizes(bottom, normal),
        "near 1": 1 + rng.standard_normal(length) * 4 * float(info.eps) ** 0.5,
        "up and down": np.concatenate([half, 1 / half, [1] * (length % 2)]),
        "down and up": np.concatenate([1 / half, half, [1] * (length % 2)]),
        "zeros": with_some(around(somewhere), 0, 0.9),
        "masks": with_some(around(0), -np.inf),
        "one infinity": with_some(sizes(bottom, top), np.inf, 1.5 / length),
        "NaN": with_some(around(top), np.nan),
    }


@np.errstate(all="ignore")
def rows(seed, length, dtype):
    rng = np.random.default_rng(seed)

    def parts():
        return np.stack([*kinds(rng, length, dtype).values()]).astype(finfo(dtype).dtype)

    return from_parts(parts(), parts()) if is_complex(dtype) else parts()


def name_of_row(row):
    return [*kinds(np.random.default_rng(0), 2, "float32")][row]
