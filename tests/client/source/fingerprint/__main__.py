"""`make differential`: thousands of generated programs and edits, judged by what jit lowers."""

import argparse
import collections
import sys
import tempfile
from pathlib import Path

from tests.client.source.fingerprint import differential
from tests.client.source.fingerprint.generator import generated_library_cases

BATCH = 250  # cases for one pair of processes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cases", type=int, default=2000)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

cases = list(generated_library_cases(options.cases, options.seed))
counts = collections.Counter(case.verdict for case in cases)
faults = []
for start in range(0, len(cases), BATCH):
    with tempfile.TemporaryDirectory() as folder:
        seen = differential.run(cases[start : start + BATCH], Path(folder))
    for case in cases[start : start + BATCH]:
        if fault := differential.fault(case, *seen[case.name]):
            print(f"=== {case.name}: {fault}\n{case.text}", flush=True)
            faults.append(fault)
wrong = faults.count("WRONG HIT")
print(
    f"{counts['differs']} edits that change the program and {counts['hits']} that do not: "
    f"{wrong} wrong hits, {len(faults) - wrong} other faults"
)
sys.exit(bool(faults))
