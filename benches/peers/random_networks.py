"""Networks that are drawn from a seed, so that no kernel is tuned to them."""

import math
import random
from functools import partial

import torch
from layers import (
    FLATTEN,
    RELU,
    SIGMOID,
    TANH,
    Layer,
    concat,
    conv,
    conv1d,
    dense,
    gate,
    global_pool,
    group_norm,
    join,
    norm,
    residual,
    up,
    upsample,
)
from networks import Network
from torch import nn

BASIC = [RELU, RELU, SIGMOID, TANH, Layer("Swish", nn.SiLU)]
FURTHER = [RELU, RELU, Layer("LeakyRelu", nn.LeakyReLU), Layer("Elu", nn.ELU), Layer("Gelu", nn.GELU)]


def spread(generator: random.Random, low: int, high: int) -> int:
    """A whole number whose logarithm is uniform, so that small and large are both common."""
    return int(math.exp(generator.uniform(math.log(low), math.log(high + 1))))


def draw_norm(generator: random.Random, channels: int, side: int, rank: int) -> Layer:
    if side >= 4 and generator.random() < 0.3:
        return group_norm(generator.choice([it for it in range(1, 33) if channels % it == 0]), channels)
    return norm(channels, rank)


def draw_branches(generator: random.Random, source: str, channels: int, rank: int) -> tuple[list[Layer], int, int]:
    """Layers that part at `source` and join again, their channels, and their multiply-adds at each point."""
    make, window = conv if rank == 3 else conv1d, 3 ** (rank - 1)
    left, right, kind = f"{source}_left", f"{source}_right", generator.choice(["Add", "Sub", "Mul", "Concat", "gate"])
    width = spread(generator, 1, 130) if kind in ("Concat", "gate") else channels
    if kind == "gate":
        layers = [make(channels, 2 * width, 3, 1, 1).named(left), *gate(left, width)]
        return layers, width, 2 * window * channels * width
    layers = [make(channels, width, 3, 1, 1), generator.choice(FURTHER).named(left)]
    if kind == "Concat":
        narrow = spread(generator, 1, 130)
        layers += [make(channels, narrow, 1).taking(source).named(right), concat(left, right)]
        return layers, width + narrow, channels * (window * width + narrow)
    return [*layers, join(kind, source, left)], channels, window * channels**2


def draw_enlargement(
    generator: random.Random, channels: int, side: int, rank: int
) -> tuple[list[Layer], int, int, int]:
    """Layers that about double each side, their channels and side, and their multiply-adds."""
    if generator.random() < 0.5:
        return [upsample(generator.random() < 0.5, rank)], channels, 2 * side, 0
    outputs, (size, pad) = spread(generator, 1, 130), generator.choice([(2, 0), (3, 0), (4, 1)])
    layers = [up(channels, outputs, size, pad, rank), generator.choice(FURTHER)]
    return layers, outputs, 2 * (side - 1 - pad) + size, (side * size) ** (rank - 1) * channels * outputs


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
        if further and side > 1 and chance(0.5):
            layers += [draw_norm(generator, outputs, side, rank)]
        layers += [choose(activations)]
        channels = outputs
        if further and chance(0.25):
            layers += [residual([make(channels, channels, 3, 1, 1, 1, 1), choose(activations)])]
            work += (side * 3) ** (rank - 1) * channels**2
        if further and chance(0.3):
            layers[-1] = layers[-1].named(f"fork{len(layers)}")
            branches, channels, each = draw_branches(generator, layers[-1].name, channels, rank)
            layers, work = layers + branches, work + side ** (rank - 1) * each
        if further and side ** (rank - 1) <= 64**2 and chance(0.25):
            enlargement, channels, side, more = draw_enlargement(generator, channels, side, rank)
            layers, work = layers + enlargement, work + more
        elif side >= 4 and chance(0.4):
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
