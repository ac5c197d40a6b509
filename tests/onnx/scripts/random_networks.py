"""Exports seeded random PyTorch networks, imports them, and compares their outputs with PyTorch's.

    random_networks.py [COUNT [FIRST_SEED]]

Even seeds use PyTorch's default exporter, and odd ones its older exporter.
"""

import argparse
import sys
from random import Random

import torch
from harness import Program, Refused
from pytorch import Apply, Recurrent, Residual, export, unsettle
from torch import nn

TOLERANCE = 1e-4


def activation(random: Random) -> nn.Module:
    plain = [nn.ReLU(), nn.ReLU6(), nn.Sigmoid(), nn.Tanh(), nn.SiLU(), nn.Hardswish(), nn.Hardsigmoid(), nn.GELU()]
    return random.choice([*plain, nn.GELU("tanh"), nn.LeakyReLU(random.choice([0.01, 0.2])), nn.ELU(0.7)])


def window_layers(random: Random, channels: int, sides: list[int]) -> list[nn.Module]:
    """A few layers for a picture or signal of this size."""
    conv, norm, max_pool, mean_pool, pad = (
        getattr(nn, f"{name}{len(sides)}d") for name in ("Conv", "BatchNorm", "MaxPool", "AvgPool", "ZeroPad")
    )

    def each(low: int, high: int) -> list[int]:
        return [random.randint(low, min(high, max(low, side // 3))) for side in sides]

    groups, kind = random.choice([1, 1, channels]), random.randrange(6)
    outputs = groups * random.randint(1, 2) if groups > 1 else random.randint(2, 9)
    if kind == 0:
        block = nn.Sequential(conv(channels, outputs, each(1, 4), padding="same"), activation(random))
        return [Residual(block.extend([conv(outputs, channels, 3, padding=1), norm(channels)])), activation(random)]
    if kind == 1:
        block = nn.Sequential(norm(channels), activation(random), conv(channels, outputs, 3, 2, 1))
        return [Residual(block, conv(channels, outputs, 1, 2, bias=False))]
    if kind == 2:
        taps = each(2, 3)
        options = {"stride": each(1, 3), "padding": random.randint(0, int(min(sides) > 1)) or int(min(sides) < 2)}
        options["ceil_mode"] = random.random() < 0.5
        return [
            random.choice(
                [max_pool(taps, **options), mean_pool(taps, count_include_pad=random.random() < 0.5, **options)]
            )
        ]
    layer = conv(channels, outputs, each(1, 3), each(1, 2), each(0, 2), each(1, 2), groups, random.random() < 0.7)
    before = [pad([random.randint(0, 2) for _ in range(2 * len(sides))])] if kind == 3 else []
    return [*before, layer, activation(random), *([norm(outputs)] if kind == 4 else [])]


def dense_layers(random: Random, width: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for _ in range(random.randint(1, 3)):
        inputs, width = width, random.randint(3, 20)
        skip = Residual(nn.Sequential(nn.Linear(width, width), activation(random)))
        extra = random.choice([nn.BatchNorm1d(width), nn.LayerNorm(width), nn.Dropout(0.2), skip])
        layers += [nn.Linear(inputs, width, bias=random.random() < 0.8), activation(random), extra]
    return [
        *layers,
        nn.Linear(width, random.randint(2, 6)),
        random.choice([nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)]),
    ]


def draw(seed: int) -> tuple[nn.Module, list[int], int]:
    """A network, the shape of its input with a batch of 2, and the axis of that batch."""
    random, kind = Random(seed), seed // 2 % 5
    torch.manual_seed(seed)
    channels = random.randint(1, 4)
    if kind == 0:
        return nn.Sequential(*dense_layers(random, 3 * channels)), [2, 3 * channels], 0
    if kind == 1:
        hidden, is_batch_first = random.randint(3, 9), random.random() < 0.5
        cell = [nn.LSTM, nn.GRU, nn.RNN][seed // 10 % 3]
        layer = cell(channels, hidden, random.randint(1, 2), bias=random.random() < 0.8, batch_first=is_batch_first)
        recurrent = Recurrent(layer, random.choice(["sequence", "last", "state"]))
        network = nn.Sequential(recurrent, nn.LayerNorm(hidden), nn.Linear(hidden, 3), activation(random))
        return (network, [2, 6, channels], 0) if is_batch_first else (network, [6, 2, channels], 1)
    shape = [2, channels, *(random.randint(12, 24) for _ in range(1 if kind == 2 else 2))]
    network = nn.Sequential()
    for _ in range(random.randint(2, 5)):
        _, channels, *sides = network(torch.zeros(shape)).shape
        network.extend(window_layers(random, channels, sides))
    flattened = [
        nn.Flatten(),
        Apply(lambda x: x.reshape(x.size(0), -1)),
        Apply(lambda x: x.mean(list(range(2, x.dim())))),
        Apply(lambda x: x.movedim(1, x.dim() - 1).flatten(1)),
    ]
    network.append(random.choice(flattened))
    return network.extend(dense_layers(random, network(torch.zeros(shape)).shape[1])), shape, 0


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, nargs="?", default=20)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    arguments = parser.parse_args()
    program, cases = Program("random_networks"), []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        (network, shape, batch_axis), path = draw(seed), program.folder / f"seed{seed}.onnx"
        opset, is_dynamic = [11, 13, 17, 20][seed // 2 % 4] if seed % 2 else None, seed % 3 > 0
        export(unsettle(network), torch.randn(shape), path, opset, {batch_axis: "batch"} if is_dynamic else {})
        shape[batch_axis] = 5 if is_dynamic else 2
        x = torch.randn(shape)
        try:
            cases.append((seed, program.add(path), x.numpy(), network(x).detach().numpy()))
        except Refused as refusal:
            print(refusal)
    program.build()
    matches = 0
    for seed, imported, inputs, y in cases:
        difference = program.difference(imported, {"x": inputs}, {"y": y})
        matches += difference <= TOLERANCE
        print(f"seed {seed}: differs by {difference:.1e}; outputs vary by {y.std(axis=0).max():.1e} with the input")
    print(f"{matches} of {arguments.count} match to {TOLERANCE}")
    return matches == arguments.count


if __name__ == "__main__":
    sys.exit(not main())
