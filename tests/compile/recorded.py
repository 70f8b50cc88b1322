"""The kernels that the library generated in the emulator, and a small sample that covers them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# The start of a file in the disk cache: a checksum, and then the key.
CACHE_KEY = re.compile(r"\w{16}NVRTC .*\nheaders (?P<digest>\w+)\n(?:-.*\n)+(?P<source>[^\0]*)")


def included(text):
    return set(re.findall(r"#include <(monofold/.*)>", text))


@dataclass(frozen=True)
class Target:
    architecture: int
    portable: bool = False

    @property
    def has_clusters(self):
        return self.architecture >= 90 and not self.portable

    def __str__(self):
        return f"sm_{self.architecture}" + "-portable" * self.portable


TARGETS = (*map(Target, (75, 80, 90, 100, 120)), Target(90, portable=True))


@dataclass(frozen=True)
class Kernel:
    source: str

    @cached_property
    def type(self):
        return re.search(r"using Kernel = (.*);", self.source)[1]

    @cached_property
    def family(self):
        return self.type.partition("<")[0]

    def suits(self, target):
        return target.has_clusters or "cluster" not in self.type.lower()

    def covers(self, target):
        """Each family for each target, with each named variant, and each operator and type."""
        variants = re.findall(r"\b[A-Z]\w*::[a-z_]+\b|\btrue\b|\bfalse\b", self.type)
        types = re.findall(r"\b(?:b?float(?:16)?|double|bool|u?int\d+_t)\b", self.type)
        return {
            (self.family, target),
            *((self.family, variant) for variant in variants),
            *included(self.source),
            # Narrow floats have instructions of their own from sm_80 on.
            *((name, target.architecture >= 80) for name in types),
        }


def recorded_kernels(cache: Path, digest: str):
    """Those that were generated from the headers with this digest."""
    keys = (CACHE_KEY.match(file.read_text("latin-1")) for file in cache.glob("*.kernel"))
    sources = {key["source"] for key in keys if key and key["digest"] == digest}
    # The others only describe a user's operator.
    return [Kernel(source) for source in sorted(sources) if "using Kernel = " in source]


def covering_sample(kernels):
    """Takes the kernel and target that cover the most that is left, until nothing is."""
    left = {(k, target): k.covers(target) for k in kernels for target in TARGETS if k.suits(target)}
    sample = []
    while left:
        sample.append(max(left, key=lambda choice: len(left[choice])))
        covered = left[sample[-1]]
        left = {choice: rest for choice, traits in left.items() if (rest := traits - covered)}
    return sample
