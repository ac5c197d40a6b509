"""Runs ONNX's own operator tests through the importer, and prints the totals.

    operators.py DATA [--reasons]

DATA is onnx/backend/test/data from the wheel of onnx 1.22.0. Every test that uses only operators that the importer
reads is run. Its first input stays an input, and the others become constants. A test of a join is run a second time
with all of its inputs. Outputs that no layer returns, such as a pool's indices or a norm's mean, are left out.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from harness import ROOT, Arrays, Program, Refused

import onnx

SUITES = ("node", "pytorch-converted", "pytorch-operator")
JOINS = {
    "Add",
    "Concat",
    "Div",
    "Einsum",
    "Equal",
    "Greater",
    "Less",
    "MatMul",
    "Max",
    "Mean",
    "Min",
    "Mul",
    "Sub",
    "Sum",
    "Where",
}


def accepted_operators() -> set[str]:
    """The patterns of the importer's table."""
    table = (ROOT / "src/onnx/operator/table.rs").read_text().split("fn standard")[1]
    return {
        name
        for arm in re.findall(r'^ +(?:\| )?("[A-Z][\w" |]*")', table, re.MULTILINE)
        for name in re.findall(r"\w+", arm)
    }


def tensors(test: Path, kind: str) -> list[onnx.TensorProto]:
    paths = (test / "test_data_set_0").glob(f"{kind}_*.pb")
    return [onnx.load_tensor(path) for path in sorted(paths, key=lambda path: int(path.stem.split("_")[1]))]


def free_inputs(model: onnx.ModelProto) -> list[str]:
    known = {tensor.name for tensor in model.graph.initializer}
    return [port.name for port in model.graph.input if port.name not in known]


def arrays(test: Path, kind: str, names: list[str]) -> Arrays:
    return {name: onnx.numpy_helper.to_array(tensor) for name, tensor in zip(names, tensors(test, kind), strict=True)}


def variants(test: Path) -> list[onnx.ModelProto]:
    whole, model = onnx.load(test / "model.onnx"), onnx.load(test / "model.onnx")
    names = free_inputs(model)
    if len(names) > 1:
        for name, tensor in zip(names[1:], tensors(test, "input")[1:], strict=True):
            tensor.name = name
            model.graph.initializer.append(tensor)
    if model.graph.node[0].op_type not in ("RNN", "GRU", "LSTM", "Split"):
        del model.graph.output[1:]
    return [model, whole] if len(names) > 1 and {node.op_type for node in whole.graph.node} <= JOINS else [model]


def is_of_tensors(model: onnx.ModelProto) -> bool:
    return all(port.type.HasField("tensor_type") for port in [*model.graph.input, *model.graph.output])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reasons", action="store_true", help="print each refusal")
    arguments = parser.parse_args()
    program, accepted, imported = Program("operators"), accepted_operators(), []
    counts: Counter[str] = Counter()
    for test in sorted(test for suite in SUITES for test in (arguments.data / suite).iterdir()):
        model = onnx.load(test / "model.onnx")
        if not is_of_tensors(model) or not {node.op_type for node in model.graph.node} <= accepted:
            continue
        for variant in variants(test):
            onnx.save(variant, program.folder / "model.onnx")
            try:
                imported.append((test, model, program.add(program.folder / "model.onnx")))
            except Refused as refusal:
                is_named = re.search(
                    r"^  (node|input|output|tensor) |lacks an input|uses opset", str(refusal), re.MULTILINE
                )
                counts["refused" if is_named else "wrong"] += 1
                if arguments.reasons or not is_named:
                    print(test.name, str(refusal).split("model.onnx: ")[1].removeprefix("it cannot be imported:\n"))
    program.build()
    for test, model, network in imported:
        outputs = arrays(test, "output", [port.name for port in model.graph.output])
        pairs = program.pairs(network, arrays(test, "input", free_inputs(model)), outputs)
        # These are the tolerances of ONNX's own test runner.
        matches = all(np.allclose(found, wanted, rtol=1e-3, atol=1e-7, equal_nan=True) for found, wanted in pairs)
        counts["match" if matches else "wrong"] += 1
        if not matches:
            print(f"WRONG: {test.name} as {network.stem}.rs")
    print(dict(counts))
    return counts["match"] > 0 and counts["wrong"] == 0


if __name__ == "__main__":
    sys.exit(not main())
