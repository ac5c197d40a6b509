"""Imports seeded mutations of the fixtures under a cap on memory and time. Each must import or be refused.

    mutations.py [COUNT [FIRST_SEED]]

A third garble the file's bytes. The rest change its sizes, attributes, operators and wiring, and stay well-formed.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from harness import ROOT, WORK, command
from operators import accepted_operators

import onnx

MEMORY, SECONDS = 200 << 20, 5
EDGES = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 5, 7, 64, 1000, 2**16, 2**20, 2**24, 2**27, 2**31, 2**63 - 1]
FLOATS = [0.0, -1.0, 0.5, 3.0, 1e-40, 1e6, 1e30, np.inf, -np.inf, np.nan]
OPERATORS = sorted(accepted_operators())


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for attribute in (it for node in graph.node for it in node.attribute if it.HasField("g")):
        yield from graphs(attribute.g)


def change_tensor(tensor: onnx.TensorProto, random: Random) -> None:
    array = onnx.numpy_helper.to_array(tensor).copy()
    if array.size == 0 or random.random() < 0.3:
        array = np.resize(
            array, [random.randint(0, 4) for _ in range(random.choice([array.ndim, random.randint(0, 4)]))]
        )
    else:
        array.flat[random.randrange(array.size)] = np.array(
            random.choice(FLOATS if array.dtype.kind == "f" else EDGES)
        ).astype(array.dtype)
    tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def change(model: onnx.ModelProto, random: Random) -> None:
    graph = random.choice(list(graphs(model.graph)))
    index = random.randrange(len(graph.node))
    node = graph.node[index]
    names = [it.name for it in [*graph.input, *graph.initializer]] + [
        it for node in graph.node[:index] for it in node.output
    ]
    match random.randrange(8):
        case 0 | 1 if axes := random.choice(model.graph.input).type.tensor_type.shape.dim:
            random.choice(axes).dim_value = random.choice(EDGES)
        case 2 | 3 if node.attribute:
            attribute = random.choice(node.attribute)
            if attribute.HasField("t"):
                change_tensor(attribute.t, random)
            elif attribute.ints:
                attribute.ints[random.randrange(len(attribute.ints))] = random.choice(EDGES)
            else:
                attribute.i, attribute.f = random.choice(EDGES), random.choice(FLOATS)
        case 4 if graph.initializer:
            change_tensor(random.choice(graph.initializer), random)
        case 5 if node.input:
            node.input[random.randrange(len(node.input))] = random.choice([*names, ""])
        case 6:
            node.op_type = random.choice(OPERATORS)
            del node.attribute[:]
        case _:
            model.opset_import[0].version = random.randint(6, 25)


def mutated(path: Path, random: Random) -> bytes:
    model = onnx.load(path)
    if random.randrange(3):
        for _ in range(random.randint(1, 3)):
            change(model, random)
        return bytes(model.SerializeToString())
    content = bytearray(model.SerializeToString())
    for _ in range(random.randint(1, 4)):
        content[random.randrange(len(content))] = random.randrange(256)
    return bytes(content)


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments, fixtures = parser.parse_args(), sorted((ROOT / "tests/onnx/fixtures").glob("*.onnx"))
    counts: Counter[str] = Counter()
    longest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            path.write_bytes(mutated(fixtures[seed % len(fixtures)], Random(seed)))
            before = os.times()
            line: list[str | Path] = [command(), "import", path, "--out", folder, "--force"]
            result = subprocess.run(line, capture_output=True, preexec_fn=cap, check=False)
            longest = max(longest, sum(os.times()[2:4]) - sum(before[2:4]))
            verdict = {0: "imported", 1: "refused"}.get(result.returncode, "FAILED")
            counts[verdict] += 1
            if verdict == "FAILED":
                WORK.mkdir(parents=True, exist_ok=True)
                kept = shutil.copy(path, WORK / f"mutation{seed}.onnx")
                print(
                    f"{kept}: status {result.returncode}: {result.stderr.decode(errors='replace').strip()[:300]}",
                    flush=True,
                )
    print(f"{dict(counts)}; the longest took {longest:.2f} s")
    return counts["FAILED"] == 0


if __name__ == "__main__":
    np.seterr(all="ignore")
    sys.exit(not main())
