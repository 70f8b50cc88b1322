"""Segmented calls, bit for bit: each segment is taken out, and defined as an array of its own."""

import monofold as mf
import numpy as np

from support import checks

SCANS = {
    "sum": "cumsum",
    "prod": "cumprod",
    "min": "cumulative_min",
    "max": "cumulative_max",
    "logsumexp": "logcumsumexp",
}
MIXED_LENGTHS = [*range(40), 0, 0, 64, 65, 130, 256, 257, 300, 5000, 1, 0, 700, 0]


class HostSegments:
    """With `ids`, the lengths are theirs."""

    def __init__(self, lengths, ids=None):
        self.lengths, self.ids = np.array(lengths, np.int64), ids
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        self.size = int(self.offsets[-1])
        self.order = np.arange(self.size) if ids is None else np.argsort(ids, kind="stable")

    def shuffled(self, seed=0):
        ids = np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)
        return HostSegments(self.lengths, np.random.default_rng(seed).permutation(ids))

    def on(self, backend, **options):
        if self.ids is not None:
            return mf.Segments.from_ids(backend.put(self.ids), len(self.lengths), **options)
        return mf.Segments.from_offsets(backend.put(self.offsets.astype(np.int32)), **options)

    def by_length(self):
        """The numbers of the segments of each length, and a row of positions for each."""
        for length in np.unique(self.lengths):
            numbers = np.flatnonzero(self.lengths == length)
            yield numbers, self.order[self.offsets[numbers, None] + np.arange(length)]


def assemble(parts, length):
    """From (places, values), whose leading axes are alike."""
    places, values = parts[0]
    result = np.empty((length, *values.shape[places.ndim :]), values.dtype)
    for places, values in parts:
        result[places] = values
    return result


def reduced(op, x, segments, **options):
    """The segments are as long as the operator needs. An index counts in the whole array."""
    outputs = {}
    for numbers, positions in segments.by_length():
        result = checks.definition_of(op)(x[positions], axis=1, **options)
        for i, values in enumerate(result if isinstance(result, tuple) else [result]):
            if "arg" in op and i == 0:
                rows = np.arange(len(numbers)).reshape(-1, *[1] * (x.ndim - 1))
                outputs.setdefault(i, []).append((numbers, positions[rows, values]))
            else:
                outputs.setdefault(i, []).append((numbers, values))
    results = tuple(assemble(parts, len(segments.lengths)) for parts in outputs.values())
    return results if len(results) > 1 else results[0]


def each_element(function, x, segments, **options):
    """For the scans and the softmaxes."""
    extra = 1 if options.get("include_initial") else 0
    parts = []
    for numbers, positions in segments.by_length():
        if positions.size or extra:
            starts = (segments.offsets[numbers] + numbers)[:, None]
            places = starts + np.arange(positions.shape[1] + 1) if extra else positions
            parts.append((places, checks.definition_of(function)(x[positions], axis=1, **options)))
    return assemble(parts, segments.size + extra * len(segments.lengths))


def _compare(backend, result, expected, name, x, segments, options):
    __tracebackhide__ = True
    actual = checks.fetch(backend, result)
    case = f"{name} of {x.dtype}{list(x.shape)}, lengths {segments.lengths[:9]}..., {options}"
    checks.assert_same_bits(actual, expected, case)
    return actual


def check_reduce(backend, op, x, segments, **options):
    result = mf.segment_reduce(op, backend.put(x), segments.on(backend), **options)
    return _compare(backend, result, reduced(op, x, segments, **options), op, x, segments, options)


def check_scan(backend, op, x, segments, **options):
    result = mf.segment_scan(op, backend.put(x), segments.on(backend), **options)
    expected = each_element(SCANS[op], x, segments, **options)
    return _compare(backend, result, expected, SCANS[op], x, segments, options)


def check_softmax(backend, function, x, segments, **options):
    result = getattr(mf, f"segment_{function}")(backend.put(x), segments.on(backend), **options)
    expected = each_element(function, x, segments, **options)
    return _compare(backend, result, expected, function, x, segments, options)
