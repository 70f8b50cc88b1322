"""The cache's folder is private and bounded, and no state of it gives wrong bytes or an error."""

import contextlib
import ctypes
import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from monofold._core import load_from_cache as load
from monofold._core import store_in_cache as store
from support import marks
from support.processes import run_program

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]

A_THIRD_OF_A_MIB = bytes(340_000)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MONOFOLD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MONOFOLD_CACHE_MIB", "1")
    return tmp_path / "cache"


@pytest.fixture
def file(folder):
    store("key", b"code")
    assert load("key") == b"code"
    (only,) = folder.iterdir()
    return only


def test_only_its_user_can_read_it(folder, file):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file)] == [0o700, 0o600]


@pytest.mark.parametrize("mode", [0o620, 0o602], ids=oct)
def test_a_file_that_others_may_write_is_not_loaded(file, mode):
    file.chmod(mode)
    assert load("key") is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_file_is_not_loaded(file):
    os.chown(file, 12345, -1)
    assert load("key") is None


@contextlib.contextmanager
def without_roots_rights():
    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0)
    usual = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, usual) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(0, *usual[1:])) == 0
    try:
        yield
    finally:
        libc.capset(header, usual)


def test_a_read_only_cache_still_serves(folder, file):
    file.chmod(0o400)
    folder.chmod(0o500)
    with without_roots_rights():
        store("other", b"more")
        assert (load("key"), load("other")) == (b"code", None)
    folder.chmod(0o700)
    store("other", b"more")
    assert load("other") == b"more"


def test_any_damage_is_noticed(file):
    whole = file.read_bytes()
    for i in range(len(whole)):
        for damaged in (whole[:i], whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :]):
            file.write_bytes(damaged)
            assert load("key") is None


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_something_else_in_a_files_place(folder, file, make):
    file.unlink()
    make(file)
    assert load("key") is None
    store("key", b"code")
    assert list(folder.iterdir()) == [file]


def test_a_write_that_is_cut_short_as_on_a_full_disk_leaves_nothing(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        store("key", A_THIRD_OF_A_MIB)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(folder.iterdir()) == []
    store("key", A_THIRD_OF_A_MIB)
    assert load("key") == A_THIRD_OF_A_MIB


def test_what_was_used_the_longest_ago_goes_first(folder):
    for key in "abc":
        store(key, A_THIRD_OF_A_MIB)
    load("a")
    store("d", A_THIRD_OF_A_MIB)
    assert [key for key in "abcd" if load(key)] == ["a", "c", "d"]


def test_unfinished_files_go_too_but_strangers_stay(folder):
    folder.mkdir()
    strangers = {folder / name for name in ("notes.kernel", "0123456789abcdef.kernel.txt")}
    unfinished = folder / "0123456789abcdef.kernel-a1B2c3"
    for path in (*strangers, unfinished):
        path.write_bytes(bytes(1 << 20))
    store("key", b"code")
    assert load("key") == b"code"
    assert not unfinished.exists()
    assert all(path.exists() for path in strangers)


def test_a_size_of_zero_turns_it_off(folder, monkeypatch):
    monkeypatch.setenv("MONOFOLD_CACHE_MIB", "0")
    store("key", b"code")
    assert not folder.exists()


@pytest.mark.parametrize("size", ["-1", "1G", "99999999999"])
def test_a_size_that_is_none(monkeypatch, size):
    monkeypatch.setenv("MONOFOLD_CACHE_MIB", size)
    with pytest.raises(ValueError, match="MONOFOLD_CACHE_MIB"):
        load("key")


def test_eight_processes_fill_and_trim_it_at_once(folder):
    with ThreadPoolExecutor(8) as pool:
        hits = list(pool.map(run_program, ["churn_cache"] * 8, range(8)))
    assert sum(map(int, hits)) > 0
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20
    assert {path.suffix for path in folder.iterdir()} == {".kernel"}
