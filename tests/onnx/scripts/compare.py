"""Imports models, compiles each, and compares its outputs with ONNX Runtime's on random inputs.

    compare.py MODEL_OR_FOLDER...

An `index.tsv` beside a model may give its options: the file's name, a tab, and the options. The script fails if an
imported model is wrong, or if more than `--refusals` are refused.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from harness import Program, Reference, Refused, models, program_name

TOLERANCE = 1e-4


def check(path: Path, options: list[str]) -> tuple[str, str]:
    program = Program(program_name(path))
    try:
        network = program.add(path, options)
    except Refused as refusal:
        return "refused", str(refusal).split(f"{path.name}: ", 1)[1]
    seconds = program.build()
    reference = Reference(path, network, options)
    differences = [program.difference(network, x, reference.run(x)) for x in map(reference.draw, range(2))]
    verdict = "match" if all(difference <= TOLERANCE for difference in differences) else "WRONG"
    return verdict, f"differs by {max(differences):.1e}; built in {seconds:.0f} s"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--refusals", type=int, default=0)
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    for path, options in models(arguments.paths):
        verdict, detail = check(path, options)
        counts[verdict] += 1
        print(f"{path.name}: {verdict}: {detail}", flush=True)
    print(dict(counts))
    return counts["match"] > 0 and counts["WRONG"] == 0 and counts["refused"] <= arguments.refusals


if __name__ == "__main__":
    sys.exit(not main())
