"""Runs ONNX's own operator tests through the importer, and prints the table of docs/onnx.md.

    operators.py DATA [--reasons]

DATA is onnx/backend/test/data from the wheel of onnx 1.22.0. Every test that uses only operators that the importer
reads is run. Its first input stays an input, and the others become constants. Outputs that a network cannot have
beside its first, such as a pool's indices or a normalisation's mean, are left out.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from harness import ROOT, Program, Refused

import onnx

SUITES = ("node", "pytorch-converted", "pytorch-operator")


def accepted_operators() -> set[str]:
    """The patterns of the importer's table."""
    table = (ROOT / "src/onnx/operator/mod.rs").read_text()
    return {name for arm in re.findall(r'^ +("[A-Z].*?") =>', table, re.MULTILINE) for name in re.findall(r"\w+", arm)}


def tensors(test: Path, kind: str) -> list[onnx.TensorProto]:
    paths = (test / "test_data_set_0").glob(f"{kind}_*.pb")
    return [onnx.load_tensor(path) for path in sorted(paths, key=lambda path: int(path.stem.split("_")[1]))]


def arrays(test: Path, kind: str) -> list[np.ndarray]:
    return [onnx.numpy_helper.to_array(tensor) for tensor in tensors(test, kind)]


def with_constants(model: onnx.ModelProto, test: Path) -> onnx.ModelProto:
    known = {tensor.name for tensor in model.graph.initializer}
    ports = [port for port in model.graph.input if port.name not in known]
    if len(ports) > 1:
        for port, tensor in zip(ports[1:], tensors(test, "input")[1:], strict=True):
            tensor.name = port.name
            model.graph.initializer.append(tensor)
    if model.graph.node[0].op_type not in ("RNN", "GRU", "LSTM"):
        del model.graph.output[1:]
    return model


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reasons", action="store_true", help="print each refusal")
    arguments = parser.parse_args()
    program, accepted, imported = Program("operators"), accepted_operators(), []
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for test in sorted(test for suite in SUITES for test in (arguments.data / suite).iterdir()):
        model = onnx.load(test / "model.onnx")
        operators = {node.op_type for node in model.graph.node}
        if not operators <= accepted:
            continue
        operators = operators - {"Constant"} or operators
        row = operators.pop() if len(operators) == 1 else "several together"
        onnx.save(with_constants(model, test), program.folder / "model.onnx")
        try:
            imported.append((row, test, program.add(program.folder / "model.onnx")))
        except Refused as refusal:
            is_named = re.search(r"^  (node|input|output|tensor) |lacks an input", str(refusal), re.MULTILINE)
            counts[row]["refused" if is_named else "wrong"] += 1
            if arguments.reasons or not is_named:
                print(test.name, str(refusal).split("model.onnx: ")[1].removeprefix("it cannot be imported:\n"))
    program.build()
    for row, test, network in imported:
        pairs = program.pairs(network, arrays(test, "input")[0], arrays(test, "output")[: len(network.ends()) - 1])
        # These are the tolerances of ONNX's own test runner.
        matches = all(np.allclose(found, wanted, rtol=1e-3, atol=1e-7, equal_nan=True) for found, wanted in pairs)
        counts[row]["match" if matches else "wrong"] += 1
        if not matches:
            print(f"WRONG: {test.name} as {network.stem}.rs")

    total = sum(counts.values(), Counter())
    print("| Operator | Match | Refused | Wrong |\n|---|--:|--:|--:|")
    for row, count in [*sorted(counts.items()), ("**All**", total)]:
        print(f"| {row} | {count['match']} | {count['refused']} | {count['wrong']} |")
    return total["match"] > 0 and total["wrong"] == 0


if __name__ == "__main__":
    sys.exit(not main())
