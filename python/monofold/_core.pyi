from typing import Any

version: str

class Accumulator:
    def __init__(self, op: object, dtype: object, /) -> None: ...
    def scan(self, chunk: object, out: object, stream: object, /) -> Any: ...
    def count(self) -> int: ...

class CsrMatrix:
    def __init__(
        self, data: object, indices: object, indptr: object, shape: object, stream: object, /
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    def multiply(
        self, x: object, alpha: float, beta: float, out: object, stream: object, /
    ) -> Any: ...

def reduce(
    op: object,
    x: object,
    axis: object,
    keepdims: bool,
    dtype: object,
    out: object,
    stream: object,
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
    /,
) -> Any: ...
def softmax(x: object, axis: object, dtype: object, out: object, stream: object, /) -> Any: ...
def log_softmax(x: object, axis: object, dtype: object, out: object, stream: object, /) -> Any: ...
def top_k(
    x: object, k: object, axis: object, mode: object, out: object, stream: object, /
) -> Any: ...
def cuda_available() -> bool: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def order_streams(gpu: int, earlier: int, later: int, /) -> None: ...
def scratch_bytes_taken() -> int: ...
def set_tuning(name: str, value: int, /) -> None: ...
def reset_tuning() -> None: ...
