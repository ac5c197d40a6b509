"""Draws random graphs, writes their declarations to generated.rs, and records what PyTorch computes for them.

    pip install torch safetensors numpy
    python tests/graphs/pytorch/make.py

Weights, inputs and targets are drawn from their names, as the tests draw them, so only results are stored.
"""

import math
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

torch.set_default_dtype(torch.float64)
GRAPHS, BATCH, STEPS = 48, 5, 3
Shape = tuple[int, ...]
Function = Callable[..., Tensor]

BLOCKS = """network! {
    struct Gated<const C: usize>(x) { a: Conv1d<C, C, 2, Causal>, t: Tanh, b: Conv1d<C, C, 1>(x), s: Sigmoid, g: Mul(t, s), Add(x, g) }
    struct Excite<const C: usize>(x) { GlobalAvgPool, fc: Dense<C, C>, gate: Sigmoid, Mul(x, gate) }
    struct Blend(a, b) { d: Sub(a, b), s: Sigmoid, m: Mul(s, a), Add(m, b, d) }
}
"""


def noise(name: str, *shape: int) -> Tensor:
    """The numbers of `noise` in tests/support/numbers.rs."""
    state, values = 0, []
    for byte in name.encode():
        state = (state * 31 + byte) % 2**64
    for _ in range(math.prod(shape)):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        values.append((state >> 40) / 2**23 - 1)
    return torch.tensor(values).reshape(shape)


class Block(nn.Module):
    """Named layers, and a function of them and the input."""

    def __init__(self, function: Function, layers: dict[str, nn.Module]) -> None:
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.children())


def stretched(function: Function) -> Function:
    """A vector meets the channels."""

    def join(a: Tensor, b: Tensor) -> Tensor:
        rank = max(a.dim(), b.dim())
        return function(*(x.reshape(x.shape + (1,) * (rank - x.dim())) for x in (a, b)))

    return join


@dataclass
class Value:
    name: str
    shape: Shape
    is_used: bool = False


class Graph(nn.Module):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.random = random.Random(seed)
        shapes: list[Shape] = [(3, 5, 6), (3, 5, 6), (2, 4, 4), (3, 7), (3,), (5,)]
        self.inputs = [Value(f"x{index}", self.random.choice(shapes)) for index in range(self.random.choice([1, 1, 2, 3]))]
        self.values = list(self.inputs)
        self.lines: list[str] = []
        self.calls: list[tuple[Function, list[int]]] = []
        for value in self.inputs:
            self.learning(value)
        for _ in range(self.random.randint(4, 9)):
            value = self.values[-1] if self.random.random() < 0.65 else self.random.choice(self.values)
            self.random.choice([self.learning, self.function, self.function, self.moving, self.join, self.join])(value)
        self.outputs = [value for value in self.values if not value.is_used]
        self.random.shuffle(self.outputs)

    def add(self, rust: str, function: Function, *inputs: Value) -> Value:
        name = f"v{len(self.calls)}"
        if isinstance(function, nn.Module):
            self.add_module(name, function)
        taken = "" if list(inputs) == self.values[-1:] else f"({', '.join(value.name for value in inputs)})"
        self.lines.append(f"{name}: {rust}{taken},")
        self.calls.append((function, [self.values.index(value) for value in inputs]))
        for value in inputs:
            value.is_used = True
        self.eval()
        self.values.append(Value(name, tuple(function(*(torch.ones(1, *value.shape) for value in inputs)).shape[1:])))
        return self.values[-1]

    def learning(self, x: Value) -> None:
        c, out = x.shape[0], self.random.choice([2, 3, 3, 5])
        norm = (nn.BatchNorm2d if len(x.shape) == 3 else nn.BatchNorm1d)(c)
        excite = Block(lambda x, fc: stretched(operator.mul)(x, fc(x.flatten(2).mean(2)).sigmoid()), {"fc": nn.Linear(c, c)})
        gated = Block(
            lambda x, a, b: x + a(functional.pad(x, (1, 0))).tanh() * b(x).sigmoid(),
            {"a": nn.Conv1d(c, c, 2), "b": nn.Conv1d(c, c, 1)},
        )
        residual = Block(lambda x, fc, shortcut: fc(x).tanh() + shortcut(x), {"0": nn.Linear(c, out), "shortcut": nn.Linear(c, out)})
        choices: list[list[tuple[str, Function]]] = [
            [
                (f"Dense<{c}, {out}>", nn.Linear(c, out)),
                (f"Residual<(Dense<{c}, {out}>, Tanh), Dense<{c}, {out}>>", residual),
            ],
            [(f"Conv1d<{c}, {out}, 3, Same>", nn.Conv1d(c, out, 3, padding=1)), (f"Gated<{c}>", gated), (f"Excite<{c}>", excite)],
            [
                (f"Conv<{c}, {out}, 3, 3, Same>", nn.Conv2d(c, out, 3, padding=1)),
                (f"Conv<{c}, 1, 1, 1>", nn.Conv2d(c, 1, 1)),
                (f"(BatchNorm<{c}>, Relu)", nn.Sequential(norm, nn.ReLU())),
                (f"Excite<{c}>", excite),
            ],
        ]
        self.add(*self.random.choice(choices[len(x.shape) - 1]), x)

    def function(self, x: Value) -> None:
        choices = [("Relu", nn.ReLU()), ("Tanh", nn.Tanh()), ("Sigmoid", nn.Sigmoid()), ("Swish", nn.SiLU())]
        choices += [("Elu", nn.ELU()), ("Softmax", nn.Softmax(1)), ("Identity", nn.Identity())]
        self.add(*self.random.choice(choices), x)

    def moving(self, x: Value) -> None:
        axis = self.random.randrange(len(x.shape))
        start = self.random.randrange(x.shape[axis])
        end = self.random.choice([start + 1, x.shape[axis]])
        choices: list[tuple[str, Function]] = [
            (f"Slice<{start}, {end}, Axis<{axis}>>", lambda x: x.narrow(axis + 1, start, end - start))
        ]
        if len(x.shape) > 1:
            choices += [("GlobalAvgPool", lambda x: x.flatten(2).mean(2))]
        if len(x.shape) == 3 and min(x.shape[1:]) > 1:
            choices += [("MaxPool<2>", nn.MaxPool2d(2)), ("(Sigmoid, MaxPool<2>)", nn.Sequential(nn.Sigmoid(), nn.MaxPool2d(2)))]
        self.add(*self.random.choice(choices), x)

    def join(self, a: Value) -> None:
        def meets(b: Value) -> bool:
            ranks_meet = len(a.shape) == len(b.shape) or 1 in (len(a.shape), len(b.shape))
            return ranks_meet and all(m == n or 1 in (m, n) for m, n in zip(a.shape, b.shape, strict=False))

        def without(value: Value, axis: int) -> Shape:
            return (len(value.shape), *value.shape[:axis], *value.shape[axis + 1 :])

        kind = self.random.choice(["Add", "Sub", "Mul", "Div", "Concat", "Concat", "Blend"])
        if kind == "Concat":
            axis = self.random.randrange(len(a.shape))
            others = self.random.choices([b for b in self.values if without(b, axis) == without(a, axis)], k=self.random.randint(1, 2))
            self.add(f"Concat<Axis<{axis}>>", lambda *all: torch.cat(all, axis + 1), a, *others)
            return
        # A partner of another shape is the rarer, so it is preferred.
        partners = [b for b in self.values if meets(b) for _ in range(1 if b.shape == a.shape else 6)]
        first, second = self.random.sample([a, self.random.choice(partners)], 2)
        if kind == "Div":
            second = self.add("Sigmoid", nn.Sigmoid(), second)
        functions: dict[str, Function] = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.truediv}
        function = functions.get(kind, lambda a, b: (a - b).sigmoid() * a + b + (a - b))
        self.add(kind, stretched(function), first, second)

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        values = list(inputs)
        for function, taken in self.calls:
            values.append(function(*(values[index] for index in taken)))
        return [values[self.values.index(output)] for output in self.outputs]

    def declaration(self) -> str:
        def ends(values: list[Value]) -> str:
            return ", ".join(f"{it.name}: Shape{len(it.shape)}<{', '.join(map(str, it.shape))}>" for it in values)

        return f"({ends(self.inputs)}) -> ({ends(self.outputs)}) {{\n        {' '.join(self.lines)}\n    }}"


def record(case: str, graph: Graph) -> dict[str, Tensor]:
    measured = {name: tensor for name, tensor in sorted(graph.state_dict().items()) if tensor.is_floating_point()}
    for name, tensor in measured.items():
        tensor.copy_(0.5 * noise(name, *tensor.shape) + name.endswith("var"))
    start = torch.cat([tensor.flatten() for tensor in measured.values()])
    inputs = [noise(f"{index} x", BATCH, *value.shape) for index, value in enumerate(graph.inputs)]
    targets = [noise(f"{index} target", BATCH, *value.shape) for index, value in enumerate(graph.outputs)]
    outputs = torch.cat([y[0].flatten() for y in graph.eval()(*inputs)])
    optimizer, losses = torch.optim.SGD(graph.train().parameters(), lr=0.02), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(torch.stack([functional.mse_loss(y, target) for y, target in zip(graph(*inputs), targets, strict=True)]).sum())
        losses[-1].backward()
        optimizer.step()
    changes = torch.cat([tensor.flatten() for tensor in measured.values()]) - start
    results = {"outputs": outputs, "losses": torch.stack(losses), "changes": changes}
    return {f"{case}.{name}": tensor.detach().float() for name, tensor in results.items()}


def main() -> None:
    recorded: dict[str, torch.Tensor] = {}
    source = f"//! Random graphs, written by `make.py`.\n\nuse shapewise::prelude::*;\n\n{BLOCKS}\ncases! {{\n"
    for seed in range(GRAPHS):
        graph = Graph(seed)
        source += f"    graph{seed}: {graph.declaration()}\n"
        recorded |= record(f"graph{seed}", graph)
    Path(__file__).with_name("generated.rs").write_text(source + "}\n")
    save_file(recorded, Path(__file__).with_name("pytorch.safetensors"), {"torch": torch.__version__})


if __name__ == "__main__":
    main()
