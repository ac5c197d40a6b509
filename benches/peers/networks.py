"""The networks that are timed, each described once for Rust, PyTorch and JAX."""

import math
import random
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import nn


@dataclass(frozen=True)
class Layer:
    """As in `network!`, a layer takes the output before it unless it names its inputs."""

    rust: str
    module: Callable[[], nn.Module]
    name: str = ""
    inputs: tuple[str, ...] = ()

    def named(self, name: str) -> "Layer":
        return replace(self, name=name)

    def declaration(self) -> str:
        return f"{self.name}: " * bool(self.name) + self.rust + f"({', '.join(self.inputs)})" * bool(self.inputs)


class Graph(nn.Sequential):
    """Layers that may take the outputs of named ones. Their tensors have the names that `network!` gives them."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__(OrderedDict((it.name or str(index), it.module()) for index, it in enumerate(layers)))
        self.layers = layers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs: dict[str, torch.Tensor] = {}
        for layer, module in zip(self.layers, self, strict=True):
            x = outputs[layer.name] = module(*(outputs[name] for name in layer.inputs)) if layer.inputs else module(x)
        return x


@dataclass(frozen=True)
class Network:
    name: str
    shape: tuple[int, ...]
    layers: list[Layer]
    batches: tuple[int, ...] = (1, 64)
    regresses: bool = False
    recurrent: bool = False

    def module(self) -> nn.Sequential:
        torch.manual_seed(0)
        if any(layer.name for layer in self.layers):
            return Graph(self.layers)
        return nn.Sequential(*(layer.module() for layer in self.layers))

    def output_shape(self) -> tuple[int, ...]:
        with torch.no_grad():
            return tuple(self.module().eval()(torch.zeros(1, *self.shape)).shape[1:])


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


class Lstm(nn.LSTM):
    def forward(self, x):  # type: ignore[no-untyped-def, override]
        return super().forward(x)[0]


class Gru(nn.GRU):
    def forward(self, x):  # type: ignore[no-untyped-def, override]
        return super().forward(x)[0]


def options(stride: int, pad: int, dilation: int, groups: int) -> str:
    given = [("Stride", stride, 1), ("Pad", pad, 0), ("Dilation", dilation, 1), ("Groups", groups, 1)]
    return "".join(f", {name}<{value}>" for name, value, usual in given if value != usual)


def conv(
    inputs: int, outputs: int, size: int, stride: int = 1, pad: int = 0, dilation: int = 1, groups: int = 1
) -> Layer:
    rust = f"Conv<{inputs}, {outputs}, {size}, {size}{options(stride, pad, dilation, groups)}>"
    return Layer(rust, partial(nn.Conv2d, inputs, outputs, size, stride, pad, dilation, groups))


def conv1d(inputs: int, outputs: int, size: int, stride: int, pad: int, dilation: int, groups: int) -> Layer:
    rust = f"Conv1d<{inputs}, {outputs}, {size}{options(stride, pad, dilation, groups)}>"
    return Layer(rust, partial(nn.Conv1d, inputs, outputs, size, stride, pad, dilation, groups))


def up(inputs: int, outputs: int) -> Layer:
    rust = f"ConvTranspose<{inputs}, {outputs}, 2, 2, STRIDE2>"
    return Layer(rust, partial(nn.ConvTranspose2d, inputs, outputs, 2, 2))


def concat(*inputs: str) -> Layer:
    return Layer("Concat", Concat, inputs=inputs)


def dense(inputs: int, outputs: int) -> Layer:
    return Layer(f"Dense<{inputs}, {outputs}>", partial(nn.Linear, inputs, outputs))


def norm(channels: int, rank: int = 3) -> Layer:
    return Layer(f"BatchNorm<{channels}>", partial(nn.BatchNorm2d if rank == 3 else nn.BatchNorm1d, channels))


def residual(block: list[Layer], shortcut: Layer | None = None) -> Layer:
    paths = "(" + ", ".join(layer.rust for layer in block) + ",)" + (f", {shortcut.rust}" if shortcut else "")
    return Layer(f"Residual<{paths}>", partial(Skip, block, shortcut))


def global_pool(rank: int = 3) -> Layer:
    return Layer(
        "GlobalAvgPool",
        lambda: nn.Sequential((nn.AdaptiveAvgPool2d if rank == 3 else nn.AdaptiveAvgPool1d)(1), nn.Flatten()),
    )


SIGMOID, RELU, FLATTEN = Layer("Sigmoid", nn.Sigmoid), Layer("Relu", nn.ReLU), Layer("Flatten", nn.Flatten)
POOL = Layer("MaxPool<2>", partial(nn.MaxPool2d, 2))
BASIC = [RELU, RELU, SIGMOID, Layer("Tanh", nn.Tanh), Layer("Swish", nn.SiLU)]
FURTHER = [RELU, RELU, Layer("LeakyRelu", nn.LeakyReLU), Layer("Elu", nn.ELU), Layer("Gelu", nn.GELU)]

# fmt: off
NAMED = [
    Network("xor", (2,), [dense(2, 4), SIGMOID, dense(4, 1), SIGMOID], regresses=True),
    Network("seedcnn", (1, 100, 100), [
        conv(1, 4, 5, 4), SIGMOID, POOL, conv(4, 4, 2), SIGMOID, POOL, conv(4, 2, 2, 2), SIGMOID, FLATTEN,
        dense(8, 10), SIGMOID, dense(10, 10), SIGMOID, dense(10, 2), Layer("Softmax", partial(nn.Softmax, 1))]),
    Network("mlp", (784,), [dense(784, 128), RELU, dense(128, 10)]),
    Network("lenet", (1, 28, 28), [
        conv(1, 6, 5), RELU, POOL, conv(6, 16, 5), RELU, POOL, FLATTEN,
        dense(256, 120), RELU, dense(120, 84), RELU, dense(84, 10)]),
    Network("cifar", (3, 32, 32), [
        conv(3, 16, 3, 1, 1), RELU, POOL, conv(16, 32, 3, 1, 1), RELU, POOL, conv(32, 64, 3, 1, 1), RELU, POOL,
        FLATTEN, dense(1024, 10)]),
]
# fmt: on
RECURRENT = [
    Network("lstm", (1,), [Layer("Lstm<1, 32>", partial(Lstm, 1, 32)), dense(32, 1)], (32,), True, True),
    Network("gru", (1,), [Layer("Gru<1, 16>", partial(Gru, 1, 16)), dense(16, 1)], (32,), True, True),
]


def mobilenet() -> Network:
    """MobileNet v1 at a quarter of its width, on 96x96 pictures."""
    layers, channels = [conv(3, 8, 3, 2, 1), norm(8), RELU], 8
    for outputs, stride in [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (128, 2), *[(128, 1)] * 5, (256, 2), (256, 1)]:
        layers += [conv(channels, channels, 3, stride, 1, groups=channels), norm(channels), RELU]
        layers += [conv(channels, outputs, 1), norm(outputs), RELU]
        channels = outputs
    return Network("mobilenet", (3, 96, 96), [*layers, global_pool(), dense(256, 2)], (1, 32))


def resnet8() -> Network:
    layers = [conv(3, 16, 3, 1, 1), norm(16), RELU]
    for inputs, outputs, stride in [(16, 16, 1), (16, 32, 2), (32, 64, 2)]:
        block = [
            conv(inputs, outputs, 3, stride, 1),
            norm(outputs),
            RELU,
            conv(outputs, outputs, 3, 1, 1),
            norm(outputs),
        ]
        layers += [residual(block, conv(inputs, outputs, 1, stride) if stride > 1 else None), RELU]
    return Network("resnet8", (3, 32, 32), [*layers, global_pool(), dense(64, 10)], (1, 32))


def small_unet() -> Network:
    """One step down and one up."""
    down = [conv(3, 8, 3, 1, 1), RELU.named("skip"), POOL, conv(8, 16, 3, 1, 1), RELU]
    layers = [*down, up(16, 8).named("up"), concat("up", "skip"), conv(16, 1, 1)]
    return Network("unet", (3, 64, 64), layers, (1, 8), regresses=True)


def deep_unet() -> Network:
    """Two steps down, from 16 channels to 64, with two convolutions at each size."""

    def twice(inputs: int, outputs: int, name: str = "") -> list[Layer]:
        return [conv(inputs, outputs, 3, 1, 1), RELU, conv(outputs, outputs, 3, 1, 1), RELU.named(name)]

    layers = [*twice(3, 16, "skip16"), POOL, *twice(16, 32, "skip32"), POOL, *twice(32, 64)]
    for width in (32, 16):
        layers += [up(2 * width, width).named(f"up{width}"), concat(f"up{width}", f"skip{width}")]
        layers += twice(2 * width, width)
    return Network("deepunet", (3, 64, 64), [*layers, conv(16, 3, 1)], (1, 8), regresses=True)


def transformer() -> Network:
    module = partial(nn.TransformerEncoderLayer, 64, 4, 128, dropout=0.0, batch_first=True)
    layers = [Layer("TransformerEncoderLayer<64, 4, 128>", module)] * 2
    return Network("transformer", (32, 64), layers, (1, 32), regresses=True)


def spread(generator: random.Random, low: int, high: int) -> int:
    """A whole number whose logarithm is uniform, so that small and large are both common."""
    return int(math.exp(generator.uniform(math.log(low), math.log(high + 1))))


def draw(generator: random.Random, further: bool) -> tuple[tuple[int, ...], list[Layer], int]:
    """An input shape, layers, and their multiply-adds. `further` adds the layers beyond the basic ones."""
    choose, chance = generator.choice, lambda share: generator.random() < share
    activations, layers, work = FURTHER if further else BASIC, [], 0
    rank = choose([1, 2, 3, 3, 3] if further else [1, 3, 3, 3])
    channels = spread(generator, 1, 2048) if rank == 1 else choose([1, 3, spread(generator, 1, 130)])
    side = choose([spread(generator, 5, 224), generator.randint(5, 224)]) * (8 if rank == 2 else 1)
    shape = (channels, *[side] * (rank - 1))
    for _ in range(generator.randint(1, 4) if rank > 1 else 0):
        outputs, size = (
            choose([spread(generator, 1, 130), generator.randint(1, 130)]),
            generator.randint(1, min(7, side)),
        )
        stride, pad = choose([1, 1, 1, 2, 2, 3, 4]), choose([0, size // 2])
        dilation = choose([1, 1, 2, 3]) if further and 3 * size < side else 1
        groups = choose([1, channels, math.gcd(channels, outputs)]) if further else 1
        outputs = channels if groups == channels > 1 else outputs
        make = conv if rank == 3 else conv1d
        side = (side + 2 * pad - dilation * (size - 1) - 1) // stride + 1
        work += (side * size) ** (rank - 1) * channels * outputs // groups
        layers += [make(channels, outputs, size, stride, pad, dilation, groups)]
        layers += [*[norm(outputs, rank)] * (further and side > 1 and chance(0.5)), choose(activations)]
        channels = outputs
        if further and chance(0.25):
            layers += [residual([make(channels, channels, 3, 1, 1, 1, 1), choose(activations)])]
            work += (side * 3) ** (rank - 1) * channels**2
        if side >= 4 and chance(0.4):
            kind, window = choose(["Max", "Max", "Avg"]), choose([2, 2, 3])
            rust = f"{kind}Pool{'1d' if rank == 2 else ''}<{window}>"
            layers += [Layer(rust, partial(getattr(nn, f"{kind}Pool{rank - 1}d"), window))]
            side //= window
    if rank > 1 and further and chance(0.5):
        layers += [global_pool(rank)]
    elif rank > 1:
        layers, channels = [*layers, FLATTEN], channels * side ** (rank - 1)
    for _ in range(generator.randint(1 if rank == 1 else 0, 3 if rank == 1 else 1)):
        width = choose([spread(generator, 1, 2048), generator.randint(1, 2048)])
        layers += [dense(channels, width)]
        layers += [Layer(f"LayerNorm<{width}>", partial(nn.LayerNorm, width))] * (further and width > 4 and chance(0.5))
        layers += [choose(activations), *[Layer("Dropout<20>", partial(nn.Dropout, 0.2))] * (further and chance(0.3))]
        work, channels = work + channels * width, width
    classes = spread(generator, 2, 100)
    return shape, [*layers, dense(channels, classes)], work + channels * classes


def random_network(seed: int, further: bool) -> Network:
    """Draws until a network is small enough for its batch to be timed in a fraction of a second."""
    generator, batch = random.Random(2 * seed + further), (1, 7, 32, 256)[seed % 4]
    while True:
        shape, layers, work = draw(generator, further)
        network = Network(f"{'further' if further else 'random'}{seed}", shape, layers, (batch,))
        if work * batch < 1e9 and math.prod(shape) * batch < 8e6 and work < 3e8:
            with torch.device("meta"):
                if sum(tensor.numel() for tensor in network.module().parameters()) < 8e6:
                    return network
