"""Compiled kernels are kept on disk, and nothing that happens there changes a result."""

from concurrent.futures import ThreadPoolExecutor

from support import marks
from support.processes import run_program

pytestmark = marks.raw_cuda


def launch_one_kernel(backend, cache):
    assert run_program("argmax_once", backend.name, MONOFOLD_CACHE_DIR=str(cache)) == "17"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def identity(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


def test_a_kernel_is_one_file_which_the_next_process_reuses(backend, tmp_path):
    cache = tmp_path / "not" / "there" / "yet"
    launch_one_kernel(backend, cache)
    (file,) = files_in(cache)
    written = identity(file)
    launch_one_kernel(backend, cache)
    assert [identity(each) for each in files_in(cache)] == [written]


def flip_a_bit(contents):
    damaged = bytearray(contents)
    damaged[len(damaged) // 2] ^= 1
    return bytes(damaged)


DAMAGES = {
    "flipped-bit": flip_a_bit,
    "cut-short": lambda contents: contents[: len(contents) // 2],
    "emptied": lambda contents: b"",
}


@marks.each("damage", DAMAGES, emulated=["flipped-bit"])
def test_a_damaged_file_is_compiled_again(backend, damage, tmp_path):
    launch_one_kernel(backend, tmp_path)
    (file,) = files_in(tmp_path)
    damaged = DAMAGES[damage](file.read_bytes())
    file.write_bytes(damaged)
    launch_one_kernel(backend, tmp_path)
    assert files_in(tmp_path) == [file]
    assert file.read_bytes() != damaged


def test_a_folder_that_cannot_be_written_is_harmless(backend, tmp_path):
    # Permissions would not stop root, but a file in the folder's place does.
    obstacle = tmp_path / "file"
    obstacle.write_text("not a folder")
    launch_one_kernel(backend, obstacle / "cache")
    assert obstacle.read_text() == "not a folder"


@marks.not_emulated
def test_processes_that_compile_at_once_leave_one_file(backend, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(launch_one_kernel, [backend] * 8, [tmp_path] * 8))
    assert len(files_in(tmp_path)) == 1
