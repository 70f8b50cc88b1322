"""Builds and installs monofold as its users do, outside the checkout.

By default a build is unoptimised and has only the operators of the five jobs, and the builds share
their tools. MONOFOLD_FULL_PACKAGES=1 takes no such shortcut. With ccache, they share their objects.
"""

import shutil

import pytest
from workshop import Workshop


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaging")
    yield Workshop(folder)
    shutil.rmtree(folder)
