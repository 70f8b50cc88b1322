"""Names what `make test` skipped and why, from the reports that it left in the build folder."""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

sys.path.insert(0, str(Path(__file__).with_name("python")))
from support import backends, driver


def skips(build):
    """Pairs of a reason and a suite."""
    for report in sorted(build.glob("reports/*.xml")):
        for case in ElementTree.parse(report).iterfind(".//testcase[skipped]"):
            skip = case.find("skipped")
            missing = re.search(r"No module named \W*(\w+)", skip.text or "")
            reason = f"needs `pip install {missing[1]}`" if missing else skip.get("message")
            yield reason, (case.get("classname") or case.get("name")).rpartition(".")[2]

    # GoogleTest's own words, in the log of all that CTest ran.
    log = (build / "Testing/Temporary/LastTest.log").read_text(errors="replace")
    for file, reason in re.findall(r"(\w+\.\w+):\d+: Skipped\n(.+)", log):
        yield reason, "the C++ tests on a GPU" if file == "device_test.cpp" else file
    if "own_code_nvcc" not in log:
        yield "needs nvcc, and a new build folder", "tests/nvcc as nvcc builds it"

    # The tests of an absent back end are not even collected.
    for name, (_, package, needs_gpu) in backends.BACKENDS.items():
        if name != "emulated" and not backends.is_present(name):
            no_gpu = needs_gpu and not driver.has_device()
            reason = "needs a GPU" if no_gpu else f"needs `pip install {package}`"
            yield reason, f"the {name} back end"


def main():
    suites = defaultdict(set)
    for reason, suite in skips(Path(sys.argv[1])):
        suites[reason].add(suite)
    print("\nSkipped, wholly or in part:" if suites else "\nNothing was skipped.")
    for reason, names in sorted(suites.items()):
        listed = textwrap.fill(", ".join(sorted(names)), 90)
        print(f"  {reason}", textwrap.indent(listed, " " * 6), sep="\n")


if __name__ == "__main__":
    main()
