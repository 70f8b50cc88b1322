"""A folder with a copy of the checkout, in which packages are built and environments made."""

import functools
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
FULL = bool(os.environ.get("MONOFOLD_FULL_PACKAGES"))

BUILD_TYPE = "Release" if FULL else "None"
DEFINITIONS = {} if FULL else {"MONOFOLD_ONLY_OPERATORS": "argmax;argmax_margin;sum"}
# ccache compares paths from the build folder, which therefore lies alike in every source tree.
BUILD_FOLDER = "build/package"


class Workshop:
    def __init__(self, folder):
        self.folder, trees = folder, folder / "trees"
        trees.mkdir()
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "CCACHE_BASEDIR": str(trees),
            "CCACHE_DIR": str(folder / "ccache"),
            "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "",
            "CMAKE_GENERATOR": "Ninja",
            # ccache tells c++ from g++, and an assertion holds its file's whole path.
            "CXX": os.environ.get("CXX", "c++"),
            "CXXFLAGS": os.environ.get("CXXFLAGS", "") + " -DNDEBUG",
            "MONOFOLD_CACHE_DIR": str(folder / "kernels"),
            "TMPDIR": str(trees),
        }
        self.checkout = trees / "checkout"
        self.commit_working_tree()

    def run(self, *command, **environment):
        process = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def commit_working_tree(self):
        """Takes uncommitted changes too, and the ignore rules then leave out what they would."""
        large = shutil.ignore_patterns(".git", ".venv", "build")
        shutil.copytree(REPOSITORY, self.checkout, symlinks=True, ignore=large)
        git = "git", "-C", self.checkout, "-c", "user.name=test", "-c", "user.email=test@invalid"
        for command in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=All"]):
            self.run(*git, *command, GIT_CONFIG_GLOBAL=os.devnull)

    def pip(self, python, *arguments, **environment):
        return self.run(sys.executable, "-m", "pip", "--python", python, *arguments, **environment)

    def new_python(self, name):
        """The interpreter of an environment that holds nothing."""
        self.run(sys.executable, "-m", "venv", "--without-pip", name)
        return self.folder / name / "bin" / "python"

    @functools.cached_property
    def tools(self):
        """A folder with what pyproject.toml says that building needs."""
        needs = PROJECT["build-system"]["requires"]
        self.pip(sys.executable, "install", "--no-compile", "--target", "tools", *needs)
        return str(self.folder / "tools")

    def pip_that_builds(self, python, *arguments):
        options = [f"-Cbuild-dir={BUILD_FOLDER}"]
        if FULL:
            return self.pip(python, *arguments, *options)
        options += ["--no-build-isolation", f"-Ccmake.build-type={BUILD_TYPE}"]
        options += [f"-Ccmake.define.{name}={value}" for name, value in DEFINITIONS.items()]
        return self.pip(python, *arguments, *options, PYTHONPATH=self.tools)

    def install(self, name, requirement):
        python = self.new_python(name)
        # The NumPy among the tools must not count.
        self.pip_that_builds(python, "install", "--no-compile", "--ignore-installed", requirement)
        return python

    @functools.cached_property
    def wheel(self):
        builder = self.new_python("builder")
        self.pip_that_builds(builder, "wheel", "--no-deps", "--wheel-dir=dist", self.checkout)
        (wheel,) = self.folder.glob("dist/*.whl")
        return wheel

    @functools.cached_property
    def manylinux(self):
        """That of `make wheel`, or else the small wheel with the tag that this system earns it."""
        if FULL:
            self.run("make", "-C", self.checkout, "wheel", f"PYTHON={sys.executable}")
        else:
            self.run("auditwheel", "repair", "--wheel-dir", self.checkout / "dist", self.wheel)
        (wheel,) = self.checkout.glob("dist/*.whl")
        return wheel

    @functools.cached_property
    def sdist(self):
        hook = f"import {PROJECT['build-system']['build-backend']} as backend"
        hook += f"; import os; os.chdir({str(self.checkout)!r})"
        hook += f"; backend.build_sdist({str(self.folder / 'dist')!r})"
        self.run(sys.executable, "-c", hook, PYTHONPATH=self.tools)
        (sdist,) = self.folder.glob("dist/*.tar.gz")
        return sdist
