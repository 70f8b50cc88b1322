"""Four operators of your own, each written as its arithmetic alone."""

from pathlib import Path

import monofold as mf
import numpy as np
from devices import CPU, find_gpu

ARGMAX_MARGIN = mf.Operator.from_source(
    Path(__file__).with_name("argmax_margin.hpp").read_text(), outputs=("index", "margin")
)

# In an auction, each bidder bids for the item whose value most exceeds its price. The price may
# rise until the second best item would be as good.
BID = mf.Operator.from_source(
    """
    template <class T>
    struct Bid {
      using Input = Tuple<T, T>;
      using Output = Tuple<int64_t, T>;
      struct State { T best, second; int64_t item; };

      T least_raise;

      State identity() const { return {lowest<T>(), lowest<T>(), -1}; }
      State lift(T value, T price, int64_t item) const {
        return {value - price, lowest<T>(), item};
      }
      State combine(State a, State b) const {
        if (a.best >= b.best) return {a.best, max(a.second, b.best), a.item};
        return {b.best, max(a.best, b.second), b.item};
      }
      Output finish(State s) const { return {s.item, s.best - s.second + least_raise}; }
    };
    """,
    outputs=("item", "increase"),
    parameters={"least_raise": 0.0},
)

# A scan with it puts the last value that is there in the place of each NaN.
LATEST = mf.Operator(combine="isnan(b) ? a : b", identity="NAN")

# A matrix is four arrays, one for each entry.
MATRIX_PRODUCT = mf.Operator.from_source(
    """
    template <class T>
    struct MatrixProduct {
      using Input = Tuple<T, T, T, T>;
      using Output = Input;
      struct State { T a, b, c, d; };

      State identity() const { return {1, 0, 0, 1}; }
      State lift(T a, T b, T c, T d) const { return {a, b, c, d}; }
      State combine(State x, State y) const {
        return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d,
                x.c * y.a + x.d * y.c, x.c * y.b + x.d * y.d};
      }
      Output finish(State m) const { return {m.a, m.b, m.c, m.d}; }
    };
    """
)


def main() -> None:
    device = find_gpu() or CPU
    put, get = device.put, device.get
    print(f"On {device.name}")

    values = put(np.array([[9, 5, 1], [8, 7, 1]], np.float32))
    best = mf.reduce(ARGMAX_MARGIN, values, axis=1)
    print("best items:", get(best.index), "by", get(best.margin))

    # The prices are broadcast over the bidders, and no array of profits is ever made.
    prices = put(np.array([2, 0, 0], np.float32))
    bids = mf.reduce(BID.with_parameters(least_raise=0.25), (values, prices), axis=1)
    print("bids:", get(bids.item), "raise by", get(bids.increase))

    readings = put(np.array([np.nan, 3, np.nan, np.nan, 5, np.nan], np.float32))
    print("filled:", get(mf.scan(LATEST, readings)))

    # The convergents of the continued fraction [3; 7, 15, 1, 292].
    terms, one, zero = (put(np.array(x, np.float32)) for x in ([3, 7, 15, 1, 292], [1], [0]))
    above, _, below, _ = mf.scan(MATRIX_PRODUCT, (terms, one, one, zero))
    print("pi:", *(f"{p:.0f}/{q:.0f}" for p, q in zip(get(above), get(below), strict=True)))


if __name__ == "__main__":
    main()
