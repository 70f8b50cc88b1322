"""Who runs each case, so that no peer's crash or slowness takes the rest of a run with it."""

import math
import time
from collections.abc import Collection

from monofold._bench.case import Case

from bench import contenders
from bench.results import Cell

PEER_SHARE_OF_TIME = 0.25


class Schedule:
    def __init__(self, peers: Collection[str], seconds: float = math.inf) -> None:
        self.peers = peers
        self._deadline = time.monotonic() + seconds
        self._allowance = PEER_SHARE_OF_TIME * seconds
        self._spent: dict[str, float] = dict.fromkeys(peers, 0)
        self._crashes: set[tuple[str, str]] = set()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def charge(self, contender: str, seconds: float) -> None:
        if contender in self._spent:
            self._spent[contender] += seconds

    def blame(self, peer: str, case: Case) -> None:
        self._crashes.add((peer, case.group))

    def entrants(self, case: Case) -> tuple[list[str], list[Cell]]:
        """Those that run the case, and a cell for each peer that sits it out."""
        ours, *peers = contenders.entered(case, self.peers)
        excuses = {peer: self._excuse(peer, case) for peer in peers}
        absent = [
            Cell(contender=peer, form="", error=f"skipped: {excuse}")
            for peer, excuse in excuses.items()
            if excuse
        ]
        return [ours, *(peer for peer in peers if not excuses[peer])], absent

    def _excuse(self, peer: str, case: Case) -> str:
        if (peer, case.group) in self._crashes:
            return "it crashed on another case of the group"
        return "it has used its share of the time" if self._spent[peer] > self._allowance else ""
