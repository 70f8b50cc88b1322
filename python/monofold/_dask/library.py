"""Takes over calls on Dask arrays, and turns a primitive's job into a task graph."""

import sys
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np

from monofold import _core
from monofold._arrays import kinds, parts
from monofold._arrays.adapter import Adapter, Shaped
from monofold._arrays.library import Library, Shape
from monofold._dask import bands, chunks, graphs
from monofold._distributed import jobs
from monofold._distributed.unplaced import Unplaced
from monofold._primitives import BINDERS, PRIMITIVES
from monofold._primitives.primitive import Primitive


def _is_on_gpu(name: str, array: Any) -> bool:
    chunk, cupy = getattr(array, "_meta", array), sys.modules.get("cupy")
    if cupy and isinstance(chunk, cupy.ndarray):
        return True
    is_numpy = isinstance(chunk, np.ndarray | np.generic)
    if not is_numpy or isinstance(chunk, np.ma.MaskedArray | np.matrix):
        verb = "is" if chunk is array else "has chunks"
        raise TypeError(
            f"{name} {verb} of type {type(chunk).__name__}, but a call on Dask arrays needs "
            "NumPy's or CuPy's"
        )
    return False


def _check_one_device(arrays: dict[str, Any]) -> None:
    places = {_is_on_gpu(name, x): name for name, x in arrays.items() if x is not None}
    if len(places) > 1:
        raise ValueError(
            f"{places[False]} is on the CPU, but {places[True]} is on a GPU: they must be on one "
            "device"
        )


def _build(label: str, job: Any, arrays: Any, results: Any) -> Any:
    cuts, along = chunks.common(arrays), None
    if chunks.is_unplaced(cuts, job.axes):
        if not isinstance(job, jobs.Reduction) or job.needs_ranges:
            chunks.refuse_unknown_sizes()
        job = Unplaced(**vars(job))
    elif isinstance(job, jobs.Rows):
        return graphs.rows(label, job, arrays, results)
    elif isinstance(job, jobs.Products):
        return graphs.reduction(
            label, job, arrays, (*cuts[:-1], (sum(cuts[-1]),)), job.axes, results
        )
    elif isinstance(job, jobs.Scan):
        return graphs.scan(label, job, arrays, results)
    elif job.needs_ranges:
        along = bands.choose_axis(arrays, cuts, job.axes)
        cuts = chunks.into_ranges(cuts, job.axes) if along is None else cuts
    return graphs.reduction(label, job, arrays, cuts, job.axes, results, along)


class Lazy(Adapter):
    arrays = "Dask arrays: use map_blocks, or compute them first"
    has_gradients = False

    def call(self, name: str, *arguments: Any) -> Any:
        if name in PRIMITIVES and PRIMITIVES[name].chunked is Primitive.chunked:
            raise self.refuse(name)
        for option, value in zip(("out", "stream", "device"), arguments[-3:], strict=True):
            if value is not None:
                raise TypeError(
                    f"{option} is given, but a call on Dask arrays is lazy, and takes none"
                )
        if dask.config.get("array.query-planning", None):
            raise TypeError(
                "Dask's experimental array.query-planning is on, which is not supported"
            )
        primitive, arrays = BINDERS[name](self, *arguments[:-3])
        names = [*primitive.arrays.replace("?", "").split(), "x[2]", "x[3]"]
        _check_one_device(dict(zip(names, arrays, strict=False)))
        shaped = [x if x is None else Shaped(parts.known_shape(x), x.dtype) for x in arrays]
        results = _core.infer(primitive.name, primitive.arguments(*shaped), True, "uint64", False)
        op = getattr(primitive, "op", None)
        label = f"monofold-{primitive.name}" + (f"-{op}" if isinstance(op, str) else "")
        return _build(label, *primitive.chunked(results, *arrays), results)

    def array(self, name: str, value: Any, beside: Any = None) -> Any:
        array = kinds.as_array(da.stack(value) if isinstance(value, tuple) else value)
        _is_on_gpu(name, array)
        return array if isinstance(array, da.Array) else da.from_array(array, -1)


class Dask(Library):
    has_adapter = True
    _lazy = Lazy()

    def adapter(self, array: Any) -> Adapter:
        return self._lazy

    def _refuse(self, name: str) -> NoReturn:
        raise TypeError(f"{name} is a Dask array, which this call does not take: compute it first")

    def gpu_of(self, name: str, array: Any) -> int:
        self._refuse(name)

    def export(self, name: str, array: Any, stream: int) -> object:
        self._refuse(name)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        self._refuse("like")
