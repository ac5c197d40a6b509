"""Proves with PyTorch that model files travel both ways.

usage: python with_pytorch.py write   makes fixtures/pytorch and fixtures/forms, which `cargo test` loads
       python with_pytorch.py check   has the crate train and save each network, and loads the files strictly
"""

import os
import subprocess
import sys
import tempfile
import zlib
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file, save_model
from torch import Tensor, nn
from torch.nn.utils import parametrizations

HERE = Path(__file__).parent
DTYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Residual(nn.Sequential):
    def __init__(self, *block: nn.Module, shortcut: nn.Module) -> None:
        super().__init__(*block)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return nn.Sequential(*list(self)[:-1])(x) + self.shortcut(x)


class Standardize(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean[:, None]) / self.scale[:, None]


class Stream(nn.Module):
    """Attribute names. Its batch is the time steps of one sequence."""

    def __init__(self) -> None:
        super().__init__()
        self.rnn, self.gru, self.lstm = nn.RNN(2, 3), nn.GRU(3, 3, bias=False), nn.LSTM(3, 2)
        self.head = nn.Linear(2, 2)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(self.gru(self.rnn(x)[0])[0])[0])


def picture() -> nn.Module:
    """Nested names."""
    trunk = nn.Sequential(nn.Conv2d(2, 4, (3, 2), stride=(2, 1)), nn.BatchNorm2d(4), nn.Tanh())
    block = Residual(nn.Conv2d(4, 2, 3, padding=1, groups=2, bias=False), nn.Tanh(), shortcut=nn.Conv2d(4, 2, 1))
    return nn.Sequential(OrderedDict(trunk=trunk, block=block, flat=nn.Flatten(), head=nn.Linear(12, 2)))


def signal() -> nn.Module:
    """The numbers of nn.Sequential."""
    return nn.Sequential(
        *[Standardize(2), nn.Conv1d(2, 3, 2, dilation=2), nn.BatchNorm1d(3, affine=False), nn.Flatten()],
        *[nn.Linear(9, 3, bias=False), nn.LayerNorm(3), nn.Dropout(0.2), nn.Linear(3, 3), nn.BatchNorm1d(3)],
    )


NETWORKS: dict[str, tuple[Callable[[], nn.Module], list[int]]] = {
    "picture": (picture, [2, 5, 4]),
    "signal": (signal, [2, 5]),
    "stream": (Stream, [2]),
}


def write() -> None:
    torch.manual_seed(0)
    folder, samples = HERE / "fixtures/pytorch", {}
    for name, (build, shape) in NETWORKS.items():
        x = samples[f"{name}.x"] = torch.randn(4, *shape, dtype=torch.float64)
        for kind, dtype in DTYPES.items():
            network = build().double()
            for key, tensor in network.state_dict().items():
                if key.endswith("num_batches_tracked"):
                    tensor.fill_(7)
                else:
                    tensor.uniform_(*((0.5, 2.0) if key.endswith(("running_var", "scale")) else (-1.0, 1.0)))
            save_file(network.to(dtype).state_dict(), folder / f"{name}.{kind}.safetensors")
            samples[f"{name}.{kind}.y"] = network.double().eval()(x).detach()
    save_file(samples, folder / "samples.safetensors")
    write_forms()
    write_edited()


# The layer, tensor and axis of each weight norm. `None` is the norm of the whole tensor.
NORMS: dict[str, list[tuple[str, str, int | None]]] = {
    "picture": [
        *[("trunk.0", "weight", 2), ("trunk.0", "bias", 0), ("block.0", "weight", 1)],
        *[("block.shortcut", "weight", None), ("head", "weight", 0)],
    ],
    "stream": [("rnn", "weight_hh_l0", 1), ("gru", "weight_ih_l0", None), ("lstm", "weight_hh_l0", 0)],
}


def write_forms() -> None:
    """Saves the networks in the other forms that people have them in, and their outputs."""
    torch.manual_seed(0)
    folder, samples, outputs = HERE / "fixtures/forms", load_file(HERE / "fixtures/pytorch/samples.safetensors"), {}

    def fresh(name: str) -> nn.Module:
        network = NETWORKS[name][0]().eval()
        network.load_state_dict(load_file(HERE / f"fixtures/pytorch/{name}.f32.safetensors"))
        return network

    def record(file: str, network: nn.Module) -> str:
        outputs[file] = network(samples[f"{file.split('.')[0]}.x"].float()).detach()
        return str(folder / f"{file}.safetensors")

    def add_norms(name: str, weight_norm: Callable[..., nn.Module]) -> nn.Module:
        network = fresh(name)
        for layer, tensor, dim in NORMS[name]:
            weight_norm(network.get_submodule(layer), tensor, dim)
        # At first `g` is the norm of `v`, so that `v` alone would pass for the weight.
        for parameter in network.parameters():
            parameter.detach().uniform_(-1.0, 1.0)
        return network

    network, count = fresh("picture"), "trunk.1.num_batches_tracked"
    state = network.state_dict()
    save_file({**state, count: state[count].int()}, record("picture.int32", network))
    save_file({key: state[key] for key in state if key != count}, record("picture.uncounted", network))

    for name in NORMS:
        for form, module in [("weight_norm", nn.utils), ("parametrized", parametrizations)]:
            network = add_norms(name, module.weight_norm)
            save_file(network.state_dict(), record(f"{name}.{form}", network))

    network = add_norms("picture", parametrizations.weight_norm)
    path = record("picture.wrapped", network)
    network.trunk = nn.DataParallel(network.trunk)
    network.head = torch.compile(network.head)
    save_file(torch.compile(nn.DataParallel(network)).state_dict(), path)

    network = fresh("signal")
    network[8].weight = network[5].weight
    network[7].bias = network[5].bias = network[1].bias
    save_model(network, record("signal.tied", network), metadata={"best": "1.bias"})
    save_file(outputs, folder / "outputs.safetensors")


def checksum(tensors: dict[str, Tensor], notes: dict[str, str]) -> str:
    """The recipe of docs/files.md."""
    names, data = {torch.float64: "F64", torch.float32: "F32", torch.int64: "I64"}, b""
    for name, tensor in sorted(tensors.items()):
        sizes = "".join(f"{size}," for size in tensor.shape)
        data += f"{name}\0{names[tensor.dtype]}\0{sizes}\0".encode() + tensor.numpy().tobytes()
    for key, value in sorted(notes.items()):
        if key.startswith("shapewise.") and key != "shapewise.checksum":
            data += f"{key}\0{value}\0".encode()
    return f"{zlib.crc32(data):08x}"


def write_edited() -> None:
    """Saves one of the crate's files with a new note, and with a changed tensor with and without the checksum."""
    folder, path = HERE / "fixtures/forms", HERE / "fixtures/saved/model-1.safetensors"
    tensors, notes = load_file(path), safe_open(path, "pt").metadata()
    checked = {**notes, "shapewise.checksum": checksum(tensors, notes)}
    save_file(tensors, folder / "model.annotated.safetensors", {**checked, "licence": "MIT"})
    tensors["head.bias"] = torch.zeros(2)
    save_file(tensors, folder / "model.stale.safetensors", checked)
    save_file(tensors, folder / "model.cured.safetensors", notes)


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["cargo", "test", "--test", "files", "--", "--ignored", "--exact", "pytorch::save_for_pytorch"]
        subprocess.run(command, check=True, cwd=HERE, env={**os.environ, "SHAPEWISE_OUT": folder})
        for name, (build, _) in NETWORKS.items():
            for kind, tolerance in [("f32", 1e-5), ("f64", 1e-12)]:
                saved = load_file(f"{folder}/{name}.{kind}.safetensors")
                notes = safe_open(f"{folder}/{name}.{kind}.safetensors", "pt").metadata()
                assert notes["shapewise.checksum"] == checksum(saved, notes)
                sample = load_file(f"{folder}/{name}.{kind}.sample.safetensors")
                network = build().to(DTYPES[kind]).eval()
                network.load_state_dict(saved, strict=True)
                for key, tensor in network.state_dict().items():
                    assert (saved[key].dtype, saved[key].shape) == (tensor.dtype, tensor.shape), key
                error = (network(sample["x"]) - sample["y"]).abs().max().item()
                print(f"{name} in {kind}: {len(saved)} tensors load strictly, outputs differ by {error:.1e}")
                assert error < tolerance


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]]()
