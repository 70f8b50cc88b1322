"""Runs clang-tidy on the project's C++ as a build folder compiles it: `tidy.py BUILD JOBS`.

Files that are compiled as one are checked as one, which spares parsing their headers again.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FOLDERS = ("bench", "examples", "python", "src", "tests")
SOURCES = {path for folder in FOLDERS for path in (REPOSITORY / folder).rglob("*.cpp")}


def sources_in(unit):
    if "Unity" not in unit.parts:
        return SOURCES & {unit}
    return SOURCES & {Path(name).resolve() for name in re.findall(r'"(.*)"', unit.read_text())}


def unused_names(source):
    """clang-tidy looks for these only in a unit's main file."""
    text = source.read_text()
    declared = re.findall(r"(?m)^\s*(?:using [\w:]+::|namespace (?=\w+ =))(\w+)(?:;| =)", text)
    return [name for name in declared if len(re.findall(rf"\b{name}\b", text)) == 1]


def main(build, jobs):
    commands = json.loads((build / "compile_commands.json").read_text())
    units = {Path(command["file"]).resolve() for command in commands}
    covered = {unit: sources_in(unit) for unit in units}
    # clang-tidy guesses the command of a file that this build leaves out.
    left_out = SOURCES.difference(*covered.values())
    ours = sorted(filter(covered.get, units), key=lambda unit: (-len(covered[unit]), unit))

    def check(unit):
        config = f"--config-file={REPOSITORY / '.clang-tidy'}"
        command = "clang-tidy", "--quiet", config, "-p", build, unit
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        return f"{unit}:\n{process.stdout}{process.stderr}" if process.returncode != 0 else ""

    with ThreadPoolExecutor(jobs) as pool:
        findings = [*pool.map(check, [build / "tests/all_headers.cpp", *ours, *sorted(left_out)])]
    findings += [f"{path}: {name} is unused" for path in SOURCES for name in unused_names(path)]
    return "\n".join(filter(None, findings)) or None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2])))
