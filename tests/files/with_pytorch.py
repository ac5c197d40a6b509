"""Proves with PyTorch that model files travel both ways.

usage: python with_pytorch.py write   makes fixtures/pytorch, which `cargo test` loads
       python with_pytorch.py check   has the crate train and save each network, and loads the files strictly
"""

import os
import subprocess
import sys
import tempfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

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


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["cargo", "test", "--test", "files", "--", "--ignored", "--exact", "pytorch::save_for_pytorch"]
        subprocess.run(command, check=True, cwd=HERE, env={**os.environ, "SHAPEWISE_OUT": folder})
        for name, (build, _) in NETWORKS.items():
            for kind, tolerance in [("f32", 1e-5), ("f64", 1e-12)]:
                saved = load_file(f"{folder}/{name}.{kind}.safetensors")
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
