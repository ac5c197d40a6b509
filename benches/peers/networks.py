"""The networks that are timed, each described once for Rust and for every peer."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from layers import (
    FLATTEN,
    INPUT,
    POOL,
    RELU,
    SIGMOID,
    TANH,
    Graph,
    Gru,
    Layer,
    Lstm,
    causal,
    concat,
    conv,
    dense,
    gate,
    global_pool,
    join,
    norm,
    pointwise,
    residual,
    up,
)
from torch import nn

STEPS = 64
"""The length of the sequences that recurrent networks train on."""
STREAM = 4096
"""The length of a stream. A peer that cannot stream is given all of it at once."""


@dataclass(frozen=True)
class Network:
    """A network with `blocks` streams in blocks of those sizes. Any other predicts each of its `batches`."""

    name: str
    shape: tuple[int, ...]
    layers: list[Layer]
    batches: tuple[int, ...] = (1, 64)
    regresses: bool = False
    trains: bool = True
    times_unprepared: bool = True
    blocks: tuple[int, ...] = ()
    recurrent: bool = False

    def module(self) -> nn.Sequential:
        torch.manual_seed(0)
        is_graph = any(layer.name for layer in self.layers)
        module = Graph(self.layers) if is_graph else nn.Sequential(*(layer.module() for layer in self.layers))
        # A new norm's ones and zeros would hide a mistake in folding it.
        for layer in module.modules():
            if "Norm" in type(layer).__name__:
                for tensor in filter(torch.is_floating_point, layer.state_dict().values()):
                    tensor += torch.rand_like(tensor) / 4
        return module

    def inputs(self, batch: int, steps: int = STEPS) -> torch.Tensor:
        """PyTorch has the steps first for a recurrent layer, and last for a convolution."""
        shape = (batch, *self.shape)
        if self.blocks:
            shape = (steps, *shape) if self.recurrent else (*shape, steps)
        return torch.rand(shape, generator=torch.Generator().manual_seed(batch))

    def samples(self, x: torch.Tensor) -> int:
        return x.numel() // math.prod(self.shape)

    def output_shape(self) -> tuple[int, ...]:
        if self.blocks:
            return self.shape
        with torch.no_grad():
            return tuple(self.module().eval()(self.inputs(1)).shape[1:])

    def training_batches(self) -> tuple[int, ...]:
        return self.batches if self.trains else ()

    def predictions(self) -> list["Prediction"]:
        module = self.module().eval()
        inputs = {f"stream {block}": self.inputs(1, STREAM) for block in self.blocks}
        inputs = inputs or {f"predict {batch}": self.inputs(batch) for batch in self.batches}
        with torch.no_grad():
            return [Prediction(self, cell, module, x, module(x)) for cell, x in inputs.items()]


@dataclass(frozen=True)
class Prediction:
    """An input for a cell of the table, and the output that PyTorch gives for it."""

    network: Network
    cell: str
    module: nn.Sequential
    x: torch.Tensor
    y: torch.Tensor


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


def recurrent(name: str, layer: Layer, width: int) -> Network:
    return Network(name, (1,), [layer, dense(width, 1)], (32,), regresses=True, blocks=(1, 64), recurrent=True)


RECURRENT = [
    recurrent("lstm", Layer("Lstm<1, 32>", partial(Lstm, 1, 32)), 32),
    recurrent("gru", Layer("Gru<1, 16>", partial(Gru, 1, 16)), 16),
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


def resnet18() -> Network:
    def normed(inputs: int, outputs: int, size: int, stride: int = 1) -> list[Layer]:
        return [conv(inputs, outputs, size, stride, size // 2, bias=False), norm(outputs)]

    pool = Layer("MaxPool<3, Stride<2>, Pad<1>>", partial(nn.MaxPool2d, 3, 2, 1))
    layers, inputs = [*normed(3, 64, 7, 2), RELU, pool.named("stem")], 64
    for index, outputs in enumerate([64, 64, 128, 128, 256, 256, 512, 512]):
        skip, stride = layers[-1].name, outputs // inputs
        layers += [*normed(inputs, outputs, 3, stride), RELU, *normed(outputs, outputs, 3)]
        layers[-1] = layers[-1].named(f"path{index}")
        if stride > 1:
            shrink, its_norm = normed(inputs, outputs, 1, stride)
            layers += [shrink.taking(skip), its_norm.named(f"shortcut{index}")]
            skip = layers[-1].name
        layers += [join("Add", f"path{index}", skip), RELU.named(f"block{index}")]
        inputs = outputs
    return Network("resnet18", (3, 224, 224), [*layers, global_pool(), dense(512, 1000)], (1,), trains=False)


def wavenet(name: str, gated: bool) -> Network:
    """Neural Amp Modeler's standard WaveNet: ten dilations on 16 channels, then ten on 8.

    Each layer sees the input too, and the output is made from the sum of all their activations.
    """
    layers: list[Layer] = []

    def add(layer: Layer) -> str:
        layers.append(layer.named(layer.name or f"n{len(layers)}"))
        return layers[-1].name

    trunk, total, inputs = INPUT, "", 1
    for channels, outputs in [(16, 8), (8, 1)]:
        trunk, width = add(pointwise(inputs, channels, bias=False).taking(trunk)), channels * (1 + gated)
        for dilation in (2**power for power in range(10)):
            filtered = add(causal(channels, width, 3, dilation).taking(trunk))
            both = add(join("Add", filtered, add(pointwise(1, width, bias=False).taking(INPUT))))
            for layer in gate(both, channels) if gated else [TANH]:
                active = add(layer)
            total = add(join("Add", total, active)) if total else active
            if (outputs, dilation) != (1, 512):  # Nothing would read the last layer's trunk.
                trunk = add(join("Add", trunk, add(pointwise(channels, channels).taking(active))))
        total, inputs = add(pointwise(channels, outputs, bias=outputs == 1).taking(total)), channels
    return Network(name, (1,), layers, trains=False, blocks=(64,))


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
