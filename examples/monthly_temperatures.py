"""Monthly means, deviations and quantiles of daily values with gaps, on each device."""

import argparse

import monofold as mf
import numpy as np
from devices import CPU, Device, HostArray, find_gpu, fingerprint


def read_calendar(path: str) -> HostArray:
    """By year, month and day, with NaN for the days that the file or the month lacks."""
    dates, values = np.loadtxt(path, str, delimiter=",", quotechar='"', skiprows=1).T
    year, month, day = np.array([date.split("-") for date in dates], int).T
    calendar = np.full((np.ptp(year) + 1, 12, 31), np.nan)
    calendar[year - year.min(), month - 1, day - 1] = values.astype(float)
    return calendar


def monthly(device: Device, calendar: HostArray) -> HostArray:
    x, axes = device.put(calendar), (0, 2)
    days = mf.count_nonzero(x == x, axes)
    mean, deviation = mf.reduce(("nanmean", mf.ops.nanstd(ddof=1)), x, axes)
    quantiles = mf.nanquantile(x, [0.1, 0.5, 0.9], axes)
    return np.vstack([device.get(each) for each in (days, mean, deviation, quantiles)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a header, and then lines of date,value")
    calendar = read_calendar(parser.parse_args().file)
    tables = {device.name: monthly(device, calendar) for device in (CPU, find_gpu()) if device}

    print(*(f"{title:>7}" for title in ("month", "days", "mean", "std", "10%", "50%", "90%")))
    for month, (days, *figures) in enumerate(tables[CPU.name].T, 1):
        print(f"{month:7} {days:7.0f}", *(f"{each:7.2f}" for each in figures))
    for name, table in tables.items():
        print(f"The bits on {name}: {fingerprint(table)}")


if __name__ == "__main__":
    main()
