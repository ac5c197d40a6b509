"""Exports models of many kinds from PyTorch's two exporters, for compare.py to check.

pytorch_exports.py FOLDER
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch import Apply, unsettle
from torch import Tensor, nn
from torch.nn import functional as F


class Wired(nn.Module):
    """Some layers, and a function that is given this module and the inputs."""

    def __init__(self, wiring: Callable[..., Any], **layers: nn.Module | nn.Parameter) -> None:
        super().__init__()
        self.wiring = wiring
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *inputs: Tensor) -> Any:
        return self.wiring(self, *inputs)


def unet(net: Any, x: Tensor) -> Tensor:
    skip = net.act(net.norm(net.stem(F.pad(x, (1, 1, 1, 1), "reflect"))))
    low = F.mish(net.instance(net.down(skip)))
    low = low * torch.sigmoid(low.mean((2, 3), keepdim=True)) + low.amax(1, keepdim=True)
    modes = [F.interpolate(low, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear", "bicubic")]
    return net.head(torch.cat([skip, net.up(low), F.pixel_shuffle(low, 2), *modes], 1)).clamp(-1.0, 1.5)


def shuffled(net: Any, x: Tensor) -> Tensor:
    focus = torch.cat([x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]], 1)
    left, right = net.conv(focus).chunk(2, 1)
    both = torch.cat([left, right.relu()], 1)
    mixed = both.view(-1, 2, 3, 4, 3).transpose(1, 2).reshape(-1, 6, 4, 3)
    return F.normalize(F.interpolate(mixed, size=(5, 7), mode="bilinear", align_corners=True).flatten(1))


def vision_transformer(net: Any, x: Tensor) -> Tensor:
    patches = net.patch(x).flatten(2).transpose(1, 2)
    words = torch.cat([net.summary.expand(x.shape[0], -1, -1), patches], 1) + net.positions
    return net.head(net.encoder(words)[:, 0])


def language(net: Any, tokens: Tensor) -> Tensor:
    x = net.words(tokens) + net.positions(torch.arange(tokens.shape[1]))
    query, key, value = (it.unflatten(2, (2, 4)).transpose(1, 2) for it in net.qkv(net.norm(x)).split(8, 2))
    scores = (query @ key.transpose(-1, -2) / key.shape[-1] ** 0.5).masked_fill(
        torch.ones(5, 5).tril() == 0, -torch.inf
    )
    mixed = scores.softmax(-1) @ value + F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return net.head(x + mixed.transpose(1, 2).flatten(2))


def masked_mean(net: Any, tokens: Tensor, mask: Tensor) -> Tensor:
    x = net.words(tokens)
    x = x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt().reciprocal()
    x = net.attention(x, x, x, key_padding_mask=(1.0 - mask.float()) * -1e4, need_weights=False)[0]
    weights = mask[..., None].float()
    return (x * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def with_state(net: Any, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    y, (h, c) = net.lstm(x, (h, c))
    return net.head(y), h, c


def one_step(net: Any, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    h = net.cell(x, h)
    return net.head(h), h


def weighted_steps(net: Any, x: Tensor) -> Tensor:
    steps = net.rnn(net.conv(x).relu().transpose(-1, -2))[0]
    return (net.score(steps).softmax(1) * steps).sum(1)


def temporal(net: Any, x: Tensor) -> Tensor:
    value, gate = net.wide(net.first(x)[..., :-2].relu())[..., :-4].chunk(2, 1)
    return x + net.last(F.pad(value.tanh() * gate.sigmoid(), (1, 0)))


def unpadded(net: Any, x: Tensor) -> Tensor:
    hidden = net.first(x).tanh()
    return net.second(hidden) + hidden[..., 4:]


def networks() -> dict[str, tuple[nn.Module, Sequence[Tensor], list[dict[int, str]]]]:
    """Each with its inputs and their dynamic axes."""
    batch, signal, random = {0: "batch"}, {0: "batch", 2: "time"}, torch.randn
    tokens, weight_norm = torch.randint(11, (2, 5)), nn.utils.parametrizations.weight_norm
    picture = Wired(
        unet,
        stem=nn.Conv2d(3, 4, 3),
        norm=nn.GroupNorm(2, 4),
        act=nn.PReLU(4),
        down=nn.Conv2d(4, 8, 3, 2, 1),
        instance=nn.InstanceNorm2d(8),
        up=nn.ConvTranspose2d(8, 2, 3, 2, 1, 1),
        head=nn.Conv2d(32, 2, 1),
    )
    vision = Wired(
        vision_transformer,
        patch=nn.Conv2d(3, 8, 2, 2),
        summary=nn.Parameter(random(1, 1, 8)),
        positions=nn.Parameter(random(1, 7, 8)),
        encoder=nn.TransformerEncoderLayer(8, 2, 12, 0.0, "gelu", batch_first=True),
        head=nn.Linear(8, 3),
    )
    tables = {"words": nn.Embedding(11, 8), "positions": nn.Embedding(5, 8)}
    text = Wired(language, **tables, norm=nn.LayerNorm(8), qkv=nn.Linear(8, 24), head=nn.Linear(8, 11))
    pooled = Wired(masked_mean, words=nn.Embedding(11, 8), attention=nn.MultiheadAttention(8, 2, batch_first=True))
    stateful = Wired(with_state, lstm=nn.LSTM(3, 4, 2, batch_first=True), head=nn.Linear(4, 2))
    state, along = [random(2, 3, 4), random(2, 3, 4)], {1: "batch"}
    both_ways = Wired(
        lambda net, x: net.head(torch.cat([*net.gru(net.lstm(x)[0])[1]], 1)),
        lstm=nn.LSTM(3, 4, bidirectional=True, batch_first=True),
        gru=nn.GRU(8, 3, bidirectional=True, batch_first=True),
        head=nn.Linear(6, 2),
    )
    attentive = Wired(
        weighted_steps,
        conv=nn.Conv1d(2, 3, 3),
        rnn=nn.RNN(3, 4, nonlinearity="relu", batch_first=True),
        score=nn.Linear(4, 1),
    )
    causal = Wired(
        temporal,
        first=weight_norm(nn.Conv1d(2, 4, 3, padding=2)),
        wide=nn.Conv1d(4, 6, 3, padding=4, dilation=2),
        last=nn.Conv1d(3, 2, 2),
    )
    valid = Wired(unpadded, first=nn.Conv1d(1, 3, 2), second=nn.Conv1d(3, 3, 3, dilation=2))
    cell = Wired(one_step, cell=nn.GRUCell(3, 4), head=nn.Linear(4, 2))
    robot = Wired(
        lambda net, x, goal: (
            net.actor(torch.cat([((x - 0.3) / 0.7).clamp(-5.0, 5.0), goal.sin(), goal.cos()], -1)) * 0.25
        ),
        actor=nn.Sequential(nn.Linear(10, 8), nn.ELU(), nn.Linear(8, 3), Apply(lambda x: torch.where(x > 0, x, x**2))),
    )
    return {
        "unet": (picture, [random(2, 3, 6, 8)], [batch]),
        "shuffled": (Wired(shuffled, conv=nn.Conv2d(8, 6, 1)), [random(2, 2, 8, 6)], [batch]),
        "vision_transformer": (vision, [random(2, 3, 4, 6)], [batch]),
        "language": (text, [tokens], [batch]),
        "masked_mean": (pooled, [tokens, tokens % 2], [batch, batch]),
        "state_one_step": (stateful, [random(3, 1, 3), *state], [batch, along, along]),
        "state_five_steps": (stateful, [random(3, 5, 3), *state], [{}, {}, {}]),
        "state_any_length": (stateful, [random(3, 5, 3), *state], [{0: "batch", 1: "time"}, along, along]),
        "both_ways": (both_ways, [random(2, 5, 3)], [batch]),
        "attentive": (attentive, [random(2, 2, 7)], [{}]),
        "causal": (causal, [random(2, 2, 20)], [signal]),
        "unpadded": (valid, [random(2, 1, 20)], [signal]),
        "cell": (cell, [random(2, 3), random(2, 4)], [batch, batch]),
        "robot": (robot, [random(1, 6), random(1, 2)], [{}, {}]),
    }


def export(network: nn.Module, inputs: Sequence[Tensor], axes: list[dict[int, str]], stem: Path) -> None:
    names = [f"x{index}" for index in range(len(inputs))]
    older, newer = (stem.with_name(f"{exporter}_{stem.name}.onnx") for exporter in ("older", "torch"))
    named = dict(zip(names, axes, strict=True))
    torch.onnx.export(
        network, tuple(inputs), older, input_names=names, dynamo=False, opset_version=17, dynamic_axes=named
    )
    shapes = (tuple(axes),) if any(axes) else None
    torch.onnx.export(network, tuple(inputs), newer, input_names=names, dynamic_shapes=shapes, verbose=False)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(1)
    for name, (network, inputs, axes) in networks().items():
        export(unsettle(network), inputs, axes, folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
