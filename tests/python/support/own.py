"""The tree order for any operator, in NumPy alone; and operators that several tests use.

A state is a tuple of arrays, whose last axis is the one that is folded.
"""

import monofold as mf
import numpy as np

from support.definition import widths_below

NORM = mf.Operator(combine="a + b", identity="0", lift="x * x", finish="sqrt(a)")


def scaled_sum(element_type, factor):
    """Its types are fixed, whatever the array's."""
    source = f"""
        struct ScaledSum {{
          using T = {element_type};
          using Input = T;
          using State = T;
          using Output = T;

          T factor;

          T identity() const {{ return 0; }}
          T lift(T x) const {{ return x * factor; }}
          T combine(T a, T b) const {{ return a + b; }}
          T finish(T a) const {{ return a; }}
        }};
        """
    return mf.Operator.from_source(source, parameters={"factor": factor})


def take(states, places):
    return tuple(field[..., places] for field in states)


def fold(states, combine):
    while (length := states[0].shape[-1]) > 1:
        pairs = combine(take(states, np.s_[0:-1:2]), take(states, np.s_[1::2]))
        odd = take(states, np.s_[length - length % 2 :])
        states = tuple(np.concatenate(parts, axis=-1) for parts in zip(pairs, odd, strict=True))
    return take(states, 0)


def scan(states, combine):
    states = tuple(field.copy() for field in states)
    places = np.arange(states[0].shape[-1])
    for width in widths_below(len(places)):
        right = places[places & width != 0]
        combined = combine(take(states, (right & -width) - 1), take(states, right))
        for field, new in zip(states, combined, strict=True):
            field[..., right] = new
    return states


def multiply_matrices(x, y):
    return tuple(
        x[row] * y[column] + x[row + 1] * y[column + 2] for row in (0, 2) for column in (0, 1)
    )


class Hashes:
    """Composes `count` maps h -> a h + b of wrapping integers. A state has 2 * count of them."""

    def __init__(self, count, dtype):
        self.count, self.dtype = count, np.dtype(dtype)
        self.op = mf.Operator.from_source(
            f"""
            struct Hashes {{
              using T = {self.dtype}_t;
              static constexpr int N = {count};
              using Input = uint32_t;
              using Output = T;
              struct State {{ T a[N], b[N]; }};

              State identity() const {{
                State s{{}};
                for (T& a : s.a) a = 1;
                return s;
              }}
              State lift(uint32_t x, int64_t index) const {{
                State s;
                for (int k = 0; k < N; ++k) s.a[k] = T(x >> k | 1), s.b[k] = T(x + index);
                return s;
              }}
              State combine(State s, const State& t) const {{
                for (int k = 0; k < N; ++k) s.a[k] *= t.a[k], s.b[k] = s.b[k] * t.a[k] + t.b[k];
                return s;
              }}
              T finish(const State& s) const {{
                T all = 0;
                for (T b : s.b) all ^= b;
                return all;
              }}
            }};
            """
        )

    def expected(self, order, rows, first_index=0):
        """`order` is fold or scan."""
        terms = (rows + np.arange(rows.shape[-1]) + first_index).astype(self.dtype)
        hashes = [
            order(((rows >> k | 1).astype(self.dtype), terms), self.combine)[1]
            for k in range(self.count)
        ]
        return np.bitwise_xor.reduce(hashes)

    @staticmethod
    def combine(s, t):
        return s[0] * t[0], s[1] * t[0] + t[1]
