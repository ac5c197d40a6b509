"""Writes seeded random graphs that move, pick, join and reduce axes, and compares their imports with ONNX Runtime.

    random_graphs.py [COUNT [FIRST_SEED]]

A third are imported as streams. A graph may be refused, but none that imports may be wrong.
"""

import argparse
import sys
from collections import Counter
from random import Random
from typing import Any

import numpy as np
from harness import Program, Reference, Refused
from onnx.helper import make_graph, make_model_gen_version, make_node, make_opsetid, make_tensor_value_info
from onnx.shape_inference import infer_shapes

import onnx

TOLERANCE, BATCH, MOST_NUMBERS = 1e-4, 7, 5000


class Builder:
    """A graph that grows by one operator at a time. The batch is the only axis whose size 7 divides."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = Random(seed), np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.input = [BATCH, *(self.random.choice([1, 2, 3, 4, 6]) for _ in range(self.random.randint(1, 4)))]
        self.shapes, self.last = {"x": self.input}, "x"

    def model(self) -> onnx.ModelProto:
        ports = [make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.input)]
        graph = make_graph(self.nodes, "random", ports, [onnx.ValueInfoProto(name=self.last)], self.constants)
        return make_model_gen_version(graph, opset_imports=[make_opsetid("", 18)])

    def constant(self, values: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values), f"k{len(self.constants)}"))
        return self.constants[-1].name

    def floats(self, *shape: int) -> str:
        return self.constant(self.numbers.uniform(-1, 1, shape).astype(np.float32))

    def add(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        self.last = f"t{len(self.nodes)}"
        self.nodes.append(make_node(operator, inputs, [self.last], **attributes))
        inferred = infer_shapes(self.model(), strict_mode=True).graph.output[0].type.tensor_type.shape
        self.shapes[self.last] = [axis.dim_value for axis in inferred.dim]
        return self.last

    def regrouped(self, shape: list[int]) -> list[int]:
        """Another shape for the same numbers, which keeps those before the batch apart from those after it."""
        at = next((axis for axis, size in enumerate(shape) if size % BATCH == 0), None)
        if at is None or shape[at] != BATCH:
            return [int(np.prod(shape))]
        sides = []
        for left in (int(np.prod(shape[:at])), int(np.prod(shape[at + 1 :]))):
            sizes = []
            for _ in range(self.random.randint(0, 2)):
                sizes.append(self.random.choice([size for size in range(1, 7) if left % size == 0]))
                left //= sizes[-1]
            sides.append([*sizes, left] if left > 1 else sizes)
        return [*sides[0], BATCH, *sides[1]] if len(sides[0] + sides[1]) < 6 else shape

    def grow(self) -> None:
        x, random = self.last, self.random
        shape = self.shapes[x]
        own = [axis for axis, size in enumerate(shape) if size % BATCH] or [0]
        axis, small = random.choice(own), np.prod(shape) < MOST_NUMBERS
        size, along = shape[axis], self.constant([axis])
        stretched = [random.choice([1, it]) if it % BATCH else 1 for it in shape]
        match random.randrange(16):
            case 0 | 1:
                self.add("Transpose", [x], perm=random.sample(range(len(shape)), len(shape)))
            case 2 | 3:
                self.add("Reshape", [x, self.constant(self.regrouped(shape))])
            case 4:
                start, step = random.randrange(size), random.choice([1, 1, 2, -1])
                end = random.randint(start + 1, size) if step > 0 else -size - 1
                self.add("Slice", [x, self.constant([start]), self.constant([end]), along, self.constant([step])])
            case 5:
                self.add(
                    "Gather", [x, self.constant(random.choices(range(-size, size), k=random.randint(1, 4)))], axis=axis
                )
            case 6 if small:
                fits = [
                    it
                    for it, other in self.shapes.items()
                    if other[:axis] + other[axis + 1 :] == shape[:axis] + shape[axis + 1 :] and len(other) == len(shape)
                ]
                self.add(
                    "Concat", [random.choice([*fits, self.add("Tanh", [x])]), x][:: random.choice([1, -1])], axis=axis
                )
            case 7:
                axes = self.constant(random.sample(own, random.randint(1, min(2, len(own)))))
                reduced = self.add(random.choice(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"]), [x, axes])
                if random.random() < 0.7:
                    self.add(random.choice(["Add", "Sub", "Mul", "Max"]), [x, reduced][:: random.choice([1, -1])])
            case 8:
                self.add(
                    random.choice(["Add", "Sub", "Mul", "Min"]), [x, self.floats(*stretched)][:: random.choice([1, -1])]
                )
            case 9:
                other = random.choice([it for it, other in self.shapes.items() if other == shape])
                self.add(random.choice(["Add", "Sub", "Mul"]), [self.add("Tanh", [x]), other])
            case 10 if shape[-1] % BATCH:
                self.add("MatMul", [x, self.floats(shape[-1], random.randint(1, 4))])
            case 11:
                self.add("Softmax", [x], axis=axis)
            case 12 if small:
                mode = random.choice(["constant", "edge", "reflect"])
                pads = [random.randint(0, min(2, size - 1) if mode == "reflect" else 2) for _ in range(2)]
                self.add("Pad", [x, self.constant(pads), "", along], mode=mode)
            case 13 if len(shape) in (3, 4) and shape[1] % BATCH:
                taps = [random.randint(1, min(3, it)) for it in shape[2:]]
                pads = [random.randrange(it) for it in taps * 2]
                if random.random() < 0.7:
                    self.add("Conv", [x, self.floats(random.randint(1, 3), shape[1], *taps)], pads=pads)
                else:
                    self.add(random.choice(["MaxPool", "AveragePool"]), [x], kernel_shape=taps, pads=pads)
            case 14 if small and len(shape) < 6:
                wider = self.add("Unsqueeze", [x, self.constant([at := random.randint(0, len(shape))])])
                self.add("Expand", [wider, self.constant([*shape[:at], random.randint(1, 3), *shape[at:]])])
            case 15 if len(shape) > 2 and shape[-1] % BATCH and shape[-2] % BATCH and shape[-2] < 20:
                order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
                self.add("MatMul", [self.add("Tanh", [x]), self.add("Transpose", [x], perm=order)])


class Stream(Builder):
    """A graph on signals, `[batch, channels, time]`. It may look ahead, and must then be refused."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.input[1:] = [2, 40]

    def grow(self) -> None:
        x, random, end = self.last, self.random, 2**62
        shape, time = self.shapes[x], self.constant([2])
        match random.randrange(8):
            case 0 | 1 | 2:
                taps, dilation = random.randint(1, min(3, (shape[2] + 1) // 2)), random.randint(1, 2)
                reach = (taps - 1) * dilation
                before, after = random.choice([(reach, 0)] * 5 + [(0, 0), (reach, reach), (reach // 2, 0), (0, reach)])
                if random.random() < 0.5:
                    x, before = self.add("Pad", [x, self.constant([before, 0]), "", time]), 0
                y = self.add(
                    "Conv", [x, self.floats(2, 2, taps), self.floats(2)], pads=[before, after], dilations=[dilation]
                )
                if after and random.random() < 0.8:
                    self.add("Slice", [y, self.constant([0]), self.constant([-after]), time])
            case 3 if shape[2] > 5 and random.random() < 0.5:
                start, stop = random.choice([(1, end), (2, end), (-1, end), (0, -1)])
                self.add("Slice", [x, self.constant([start]), self.constant([stop]), time])
            case 4 | 5:
                other = random.choice([it for it, other in self.shapes.items() if other == shape])
                self.add(random.choice(["Add", "Mul", "Max"]), [self.add("Tanh", [x]), other])
            case 6:
                steps = self.add("Transpose", [x], perm=[2, 0, 1])
                tensors = [self.floats(1, 6, 2), self.floats(1, 6, 2), self.floats(1, 12)]
                y = self.add("GRU", [steps, *tensors], hidden_size=2, linear_before_reset=random.randint(0, 1))
                self.add("Transpose", [self.add("Squeeze", [y, self.constant([1])])], perm=[1, 2, 0])
            case 7:
                self.add("Add", [x, self.floats(2, 1)])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, nargs="?", default=100)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parser.parse_args()
    program, cases = Program("random_graphs"), []
    counts: Counter[str] = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        is_stream, path = seed % 3 == 0, program.folder / f"seed{seed}.onnx"
        builder = Stream(seed) if is_stream else Builder(seed)
        while len(builder.nodes) < 10:
            builder.grow()
        model = builder.model()
        if is_stream and seed % 2:
            model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "time"
        onnx.save(model, path)
        try:
            # ONNX Runtime's optimiser breaks some of these graphs.
            cases.append((seed, Reference(path, program.add(path, ["--stream"] if is_stream else []), optimizes=False)))
        except Refused as refusal:
            counts["refused"] += 1
            if not is_stream:
                print(refusal)
    program.build()
    for seed, reference in cases:
        x = reference.draw(seed)
        difference = program.difference(reference.network, x, reference.run(x))
        counts["match" if difference <= TOLERANCE else "wrong"] += 1
        if not difference <= TOLERANCE:
            print(f"WRONG: seed {seed} as {reference.network.stem}.rs differs by {difference:.1e}")
    print(dict(counts))
    return counts["match"] > 0 and counts["wrong"] == 0


if __name__ == "__main__":
    sys.exit(not main())
