from collections.abc import Sequence
from typing import Any

from monofold._delegate import Delegate

version: str
headers_digest: str

class CompileFailure(RuntimeError): ...

class Accumulator:
    def __init__(self, op: object, dtype: object, /) -> None: ...
    def scan(self, chunk: object, out: object, stream: object, /) -> Any: ...
    def count(self) -> int: ...

class Segments:
    def __init__(
        self,
        kind: str,
        array: object,
        num_segments: object,
        size: object,
        validate: bool,
        stream: object,
        /,
    ) -> None: ...
    @property
    def num_segments(self) -> int: ...
    @property
    def size(self) -> int | None: ...
    def reduce(
        self, op: object, x: object, empty: object, dtype: object, out: object, stream: object, /
    ) -> Any: ...
    def scan(
        self,
        op: object,
        x: object,
        exclusive: bool,
        reverse: bool,
        include_initial: bool,
        dtype: object,
        out: object,
        stream: object,
        /,
    ) -> Any: ...
    def softmax(self, x: object, dtype: object, out: object, stream: object, /) -> Any: ...
    def log_softmax(self, x: object, dtype: object, out: object, stream: object, /) -> Any: ...

class CsrMatrix:
    @staticmethod
    def build(
        kind: str,
        data: object,
        first: object,
        second: object,
        shape: object,
        validate: bool,
        stream: object,
        /,
    ) -> CsrMatrix: ...
    def with_data(self, data: object, stream: object, /) -> CsrMatrix: ...
    def transposed(self, stream: object, /) -> CsrMatrix: ...
    def packed(self, stream: object, /) -> CsrMatrix: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    def multiply(
        self,
        x: object,
        alpha: object,
        beta: object,
        semiring: int,
        dtype: object,
        out: object,
        stream: object,
        /,
    ) -> Any: ...

def reduce(
    op: object,
    x: object,
    axis: object,
    keepdims: bool,
    dtype: object,
    out: object,
    stream: object,
    device: object,
    /,
) -> Any: ...
def vecdot(
    x: object,
    y: object,
    axis: object,
    keepdims: bool,
    dtype: object,
    out: object,
    stream: object,
    device: object,
    /,
) -> Any: ...
def scan(
    op: object,
    x: object,
    axis: object,
    exclusive: bool,
    reverse: bool,
    include_initial: bool,
    dtype: object,
    out: object,
    stream: object,
    device: object,
    /,
) -> Any: ...
def linear_recurrence(
    a: object,
    b: object,
    axis: object,
    initial: object,
    exclusive: bool,
    reverse: bool,
    include_initial: bool,
    dtype: object,
    out: object,
    stream: object,
    device: object,
    /,
) -> Any: ...
def softmax(x: object, axis: object, dtype: object, out: object, stream: object, /) -> Any: ...
def log_softmax(x: object, axis: object, dtype: object, out: object, stream: object, /) -> Any: ...
def top_k(
    x: object, k: object, axis: object, mode: object, out: object, stream: object, /
) -> Any: ...
def describe(binary: bytes, /) -> tuple[list[str], list[str], bool, int, list[tuple[str, int]]]: ...
def adopt(
    binary: bytes,
    name: str,
    dtypes: Sequence[str],
    chosen: str | None,
    definition: str,
    type: str,
    opener: int,
    /,
) -> object: ...
def common_type(dtypes: Sequence[str], /) -> str: ...
def spelling(dtype: str, /) -> str: ...
def compile_for_gpu(source: str, gpu: int, /) -> bytes: ...
def headers() -> dict[str, str]: ...
def load_from_cache(key: str, /) -> bytes | None: ...
def store_in_cache(key: str, binary: bytes, /) -> None: ...
def delegate_for(arrays: tuple[object, ...], /) -> Delegate | None: ...
def xla_handlers() -> dict[str, tuple[object, object]]: ...
def input_count(op: object, /) -> int: ...
def cuda_available() -> bool: ...
def get_cpu_isa() -> str: ...
def set_cpu_isa(name: str, /) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def order_streams(gpu: int, earlier: int, later: int, /) -> None: ...
def scratch_bytes_taken() -> int: ...
def plan_bytes_held() -> int: ...
def set_tuning(name: str, value: int, /) -> None: ...
def reset_tuning() -> None: ...
