"""Calls on arrays that have no memory yet, or whose library must record what is done with them."""

from typing import Any


class Delegate:
    """Takes over such a call. A method gets, unchecked, the arguments of its namesake in `_core`.

    Those for ragged and sparse data get the public `Segments` or `CsrMatrix`.
    """

    # What the arrays are, for the message of a call that is refused.
    arrays: str

    def _refuse(self, function: str) -> TypeError:
        return TypeError(f"{function} does not take {self.arrays}")

    def reduce(
        self,
        op: Any,
        x: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        raise self._refuse("reduce")

    def vecdot(
        self,
        x: Any,
        y: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        raise self._refuse("vecdot")

    def scan(
        self,
        op: Any,
        x: Any,
        axis: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        raise self._refuse("scan")

    def linear_recurrence(
        self,
        a: Any,
        b: Any,
        axis: Any,
        initial: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        raise self._refuse("linear_recurrence")

    def softmax(self, x: Any, axis: Any, dtype: Any, out: Any, stream: Any) -> Any:
        raise self._refuse("softmax")

    def log_softmax(self, x: Any, axis: Any, dtype: Any, out: Any, stream: Any) -> Any:
        raise self._refuse("log_softmax")

    def top_k(self, x: Any, k: Any, axis: Any, mode: Any, out: Any, stream: Any) -> Any:
        raise self._refuse("top_k")

    def segment_reduce(
        self, op: Any, x: Any, segments: Any, empty: Any, dtype: Any, out: Any, stream: Any
    ) -> Any:
        raise self._refuse("segment_reduce")

    def segment_scan(
        self,
        op: Any,
        x: Any,
        segments: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
    ) -> Any:
        raise self._refuse("segment_scan")

    def segment_softmax(self, x: Any, segments: Any, dtype: Any, out: Any, stream: Any) -> Any:
        raise self._refuse("segment_softmax")

    def segment_log_softmax(self, x: Any, segments: Any, dtype: Any, out: Any, stream: Any) -> Any:
        raise self._refuse("segment_log_softmax")

    def spmv(
        self,
        A: Any,
        x: Any,
        alpha: Any,
        beta: Any,
        semiring: Any,
        dtype: Any,
        out: Any,
        stream: Any,
    ) -> Any:
        raise self._refuse("spmv")

    def plan_segments(
        self, kind: str, array: Any, num_segments: Any, size: Any, validate: bool, stream: Any
    ) -> Any:
        """The handle of a new `_core.Segments`."""
        raise self._refuse("Segments")

    def plan_matrix(
        self, kind: str, data: Any, first: Any, second: Any, shape: Any, validate: bool, stream: Any
    ) -> Any:
        """The handle of a new `_core.CsrMatrix`, whose values are yet to be given."""
        raise self._refuse("CsrMatrix")
