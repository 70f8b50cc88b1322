"""A CMake project outside the checkout uses monofold, installed or as a subdirectory."""

import os
import shutil
from pathlib import Path

from workshop import BUILD_FOLDER, BUILD_TYPE, DEFINITIONS, REPOSITORY

BUILD = Path(os.environ.get("MONOFOLD_BUILD_DIR", REPOSITORY / "build" / "release"))


def build_and_run(workshop, name, build, **definitions):
    project = shutil.copytree(Path(__file__).with_name("project"), workshop.folder / name)
    options = [f"-D{key}={value}" for key, value in definitions.items()]
    workshop.run("cmake", "-S", project, "-B", build, *options)
    workshop.run("cmake", "--build", build)
    assert workshop.run(build / "program") == "best 1, by 0.75; sum 3.75; flags 7\n"


def test_find_package_after_the_installation_has_moved(workshop):
    workshop.run("cmake", "--install", BUILD, "--prefix", workshop.folder / "first")
    prefix = (workshop.folder / "first").rename(workshop.folder / "prefix")
    assert {each.name for each in prefix.iterdir()} <= {"include", "lib", "lib64"}
    for file in prefix.glob("lib*/**/*.cmake"):
        assert str(REPOSITORY) not in file.read_text()
    build_and_run(workshop, "finds", workshop.folder / "found", CMAKE_PREFIX_PATH=prefix)


def test_add_subdirectory_installs_nothing_of_its_own(workshop):
    build = (workshop.checkout / BUILD_FOLDER).with_name("outer")
    options = {"MONOFOLD_SOURCE": workshop.checkout, "CMAKE_BUILD_TYPE": BUILD_TYPE, **DEFINITIONS}
    build_and_run(workshop, "contains", build, **options)
    workshop.run("cmake", "--install", build, "--prefix", workshop.folder / "outer")
    assert [each.name for each in (workshop.folder / "outer").rglob("*")] == ["bin", "program"]
