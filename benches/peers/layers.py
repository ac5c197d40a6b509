"""The layers that the networks are made of, each as Rust's text and as PyTorch's module."""

import operator
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import nn

INPUT = "x"
"""The name by which a layer takes the network's input."""


@dataclass(frozen=True)
class Layer:
    """As in `network!`, a layer takes the output before it unless it names its inputs."""

    rust: str
    module: Callable[[], nn.Module]
    name: str = ""
    inputs: tuple[str, ...] = ()

    def named(self, name: str) -> "Layer":
        return replace(self, name=name)

    def taking(self, *inputs: str) -> "Layer":
        return replace(self, inputs=inputs)

    def declaration(self) -> str:
        return f"{self.name}: " * bool(self.name) + self.rust + f"({', '.join(self.inputs)})" * bool(self.inputs)


class Graph(nn.Sequential):
    """Layers that may take the outputs of named ones. Their tensors have the names that `network!` gives them."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__(OrderedDict((it.name or str(index), it.module()) for index, it in enumerate(layers)))
        self.layers = layers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = {INPUT: x}
        for layer, module in zip(self.layers, self, strict=True):
            x = outputs[layer.name] = module(*(outputs[name] for name in layer.inputs)) if layer.inputs else module(x)
        return x


class Skip(nn.Sequential):
    """`Residual`, whose block's tensors carry the layer's own name."""

    def __init__(self, block: list[Layer], shortcut: Layer | None) -> None:
        super().__init__(*(layer.module() for layer in block))
        self.shortcut = shortcut.module() if shortcut else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for layer in list(self)[:-1]:
            y = layer(y)
        return y + self.shortcut(x)


class Concat(nn.Module):
    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return torch.cat(inputs, 1)


class Arithmetic(nn.Module):
    """`Add`, `Sub` or `Mul`."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def forward(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        return getattr(operator, self.kind.lower())(left, right)


class Slice(nn.Module):
    def __init__(self, start: int, end: int) -> None:
        super().__init__()
        self.start, self.end = start, end

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, self.start : self.end]


class Causal(nn.Conv1d):
    def history(self) -> int:
        return (self.kernel_size[0] - 1) * self.dilation[0]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(nn.functional.pad(x, (self.history(), 0)))


class Pointwise(nn.Linear):
    """A dense layer on each step of a signal."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv1d(x, self.weight.unsqueeze(2), self.bias)


class Lstm(nn.LSTM):
    def forward(self, x):  # type: ignore[no-untyped-def, override]
        return super().forward(x)[0]


class Gru(nn.GRU):
    def forward(self, x):  # type: ignore[no-untyped-def, override]
        return super().forward(x)[0]


def options(stride: int = 1, pad: int = 0, dilation: int = 1, groups: int = 1, bias: bool = True) -> str:
    given = [("Stride", stride, 1), ("Pad", pad, 0), ("Dilation", dilation, 1), ("Groups", groups, 1)]
    return "".join(f", {name}<{value}>" for name, value, usual in given if value != usual) + ", NoBias" * (not bias)


def conv(
    inputs: int,
    outputs: int,
    size: int,
    stride: int = 1,
    pad: int = 0,
    dilation: int = 1,
    groups: int = 1,
    bias: bool = True,
) -> Layer:
    rust = f"Conv<{inputs}, {outputs}, {size}, {size}{options(stride, pad, dilation, groups, bias)}>"
    return Layer(rust, partial(nn.Conv2d, inputs, outputs, size, stride, pad, dilation, groups, bias))


def conv1d(
    inputs: int, outputs: int, size: int, stride: int = 1, pad: int = 0, dilation: int = 1, groups: int = 1
) -> Layer:
    rust = f"Conv1d<{inputs}, {outputs}, {size}{options(stride, pad, dilation, groups)}>"
    return Layer(rust, partial(nn.Conv1d, inputs, outputs, size, stride, pad, dilation, groups))


def causal(inputs: int, outputs: int, size: int, dilation: int) -> Layer:
    rust = f"Conv1d<{inputs}, {outputs}, {size}, Causal{options(dilation=dilation)}>"
    return Layer(rust, partial(Causal, inputs, outputs, size, dilation=dilation))


def pointwise(inputs: int, outputs: int, bias: bool = True) -> Layer:
    return Layer(f"Dense<{inputs}, {outputs}{options(bias=bias)}>", partial(Pointwise, inputs, outputs, bias))


def up(inputs: int, outputs: int, size: int = 2, pad: int = 0, rank: int = 3) -> Layer:
    """A transposed convolution with a stride of 2."""
    name, window = ("ConvTranspose", f"{size}, {size}") if rank == 3 else ("ConvTranspose1d", size)
    module = nn.ConvTranspose2d if rank == 3 else nn.ConvTranspose1d
    rust = f"{name}<{inputs}, {outputs}, {window}{options(2, pad)}>"
    return Layer(rust, partial(module, inputs, outputs, size, 2, pad))


def upsample(interpolates: bool, rank: int) -> Layer:
    mode = ("bilinear" if rank == 3 else "linear") if interpolates else "nearest"
    return Layer(f"Upsample<2{', Bilinear' * interpolates}>", partial(nn.Upsample, scale_factor=2, mode=mode))


def concat(*inputs: str) -> Layer:
    return Layer("Concat", Concat, inputs=inputs)


def join(kind: str, left: str, right: str) -> Layer:
    return Layer(kind, partial(Arithmetic, kind), inputs=(left, right))


def gate(source: str, channels: int) -> list[Layer]:
    """The second half of the channels of `source` gates the first."""

    def half(start: int) -> Layer:
        return Layer(f"Slice<{start}, {start + channels}>", partial(Slice, start, start + channels), inputs=(source,))

    value, opening = f"{source}_value", f"{source}_gate"
    return [half(0), TANH.named(value), half(channels), SIGMOID.named(opening), join("Mul", value, opening)]


def dense(inputs: int, outputs: int) -> Layer:
    return Layer(f"Dense<{inputs}, {outputs}>", partial(nn.Linear, inputs, outputs))


def norm(channels: int, rank: int = 3) -> Layer:
    return Layer(f"BatchNorm<{channels}>", partial(nn.BatchNorm2d if rank == 3 else nn.BatchNorm1d, channels))


def group_norm(groups: int, channels: int) -> Layer:
    return Layer(f"GroupNorm<{groups}, {channels}>", partial(nn.GroupNorm, groups, channels))


def residual(block: list[Layer], shortcut: Layer | None = None) -> Layer:
    paths = "(" + ", ".join(layer.rust for layer in block) + ",)" + (f", {shortcut.rust}" if shortcut else "")
    return Layer(f"Residual<{paths}>", partial(Skip, block, shortcut))


def global_pool(rank: int = 3) -> Layer:
    return Layer(
        "GlobalAvgPool",
        lambda: nn.Sequential((nn.AdaptiveAvgPool2d if rank == 3 else nn.AdaptiveAvgPool1d)(1), nn.Flatten()),
    )


SIGMOID, RELU, FLATTEN = Layer("Sigmoid", nn.Sigmoid), Layer("Relu", nn.ReLU), Layer("Flatten", nn.Flatten)
TANH, POOL = Layer("Tanh", nn.Tanh), Layer("MaxPool<2>", partial(nn.MaxPool2d, 2))
