"""The exponential moving average of the second column of a CSV file, such as daily temperatures."""

import argparse

import monofold as mf
import numpy as np
from devices import CPU, find_gpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a header, and then lines of date,value")
    parser.add_argument("--span", type=float, default=30, help="in lines (default: 30)")
    arguments = parser.parse_args()
    dates, text = np.loadtxt(arguments.file, str, delimiter=",", quotechar='"', skiprows=1).T
    values = text.astype(np.float64)
    device = find_gpu() or CPU

    weight = 2 / (arguments.span + 1)
    terms = weight * device.put(values)
    average = mf.linear_recurrence(1 - weight, terms, initial=float(values[0]))

    lowest, highest = (int(device.get(at)) for at in mf.reduce(("argmin", "argmax"), average))
    print(f"The moving average of {len(values)} values, on {device.name}")
    for name, at in [("lowest", lowest), ("highest", highest)]:
        print(f"{name}: {device.get(average)[at]:.2f} on {dates[at]}")


if __name__ == "__main__":
    main()
