"""Public data, from the folder that MONOFOLD_TEST_DATA names."""

import os
from pathlib import Path

import pytest

from support.processes import REPOSITORY

DATA = Path(os.environ.get("MONOFOLD_TEST_DATA", REPOSITORY.parent / "shared" / "data"))


def data_file(name):
    if not (DATA / name).is_file():
        pytest.skip("needs real data: set MONOFOLD_TEST_DATA to its folder")
    return DATA / name
