"""Adds the hashes of new frozen cases, from the tests' definition: python tests/freeze.py

The package has to be importable, for its list of cases, but none of its results is used. A hash
that is already there is never replaced, since released bits do not change.
"""

import json
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent
HASHES = TESTS.parent / "python" / "monofold" / "_frozen" / "hashes.json"


def main():
    sys.path.insert(0, str(TESTS / "python"))
    from monofold._frozen import cases
    from support.frozen import defined_hash

    frozen = json.loads(HASHES.read_text())
    defined = {case.name: defined_hash(case) for case in cases.ALL}
    if changed := [name for name in frozen if defined.get(name) != frozen[name]]:
        sys.exit("These frozen cases are gone, or have other bits now:\n" + "\n".join(changed))
    HASHES.write_text(json.dumps(defined, indent=0, sort_keys=True) + "\n")
    print(f"{len(defined) - len(frozen)} cases added, {len(defined)} in all")


if __name__ == "__main__":
    main()
