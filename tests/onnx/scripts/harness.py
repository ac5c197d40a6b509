"""Imports ONNX files with the `shapewise` command, compiles them all into one program, and runs them.

How a graph's input and output relate to the network's is read from the generated documentation, as a user would.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[3]
TARGET = ROOT / "target"
WORK = TARGET / "onnx-evidence"


class Refused(Exception):
    """The importer's message."""


@cache
def command() -> Path:
    subprocess.run(["cargo", "build", "-q", "--features", "cli", "--bin", "shapewise"], cwd=ROOT, check=True)
    return TARGET / "debug" / "shapewise"


def session(model: Path) -> onnxruntime.InferenceSession:
    """ONNX Runtime on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def reference(model: Path, x: np.ndarray) -> list[np.ndarray]:
    runtime = session(model)
    return runtime.run(None, {runtime.get_inputs()[0].name: x})


def as_sequences(array: np.ndarray, axes: list[str]) -> np.ndarray:
    """An input or output of a graph as [sequence][step][number]."""
    for role in ("time", "batch"):
        array = np.moveaxis(array, axes.index(role), 0) if role in axes else array[None]
        axes = [role, *(axis for axis in axes if axis != role)]
    assert [str(size) for size in array.shape[2:]] == axes[2:], f"{array.shape} is not {axes}"
    return np.ascontiguousarray(array.reshape(*array.shape[:2], -1), dtype=np.float32)


@dataclass
class Network:
    """An imported network. `stem` is the path of its two files, without the extension."""

    name: str
    stem: Path

    @staticmethod
    def of(model: Path, name: str, folder: Path) -> "Network":
        arguments: list[str | Path] = [command(), "import", model, "--name", name, "--out", folder, "--force"]
        result = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if result.returncode == 1:
            raise Refused(result.stderr.strip())
        result.check_returncode()
        return Network(name, folder / re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower())

    def ends(self) -> list[tuple[list[str], bool]]:
        """The axes of the graph's input and of each output, and whether it is the last time step alone."""
        lines = re.findall(r"/// (.*) the graph's `.*`, `\[(.*)\]`", self.stem.with_suffix(".rs").read_text())
        return [(axes.split(", ") if axes else [], "last step" in start) for start, axes in lines]


class Program:
    """One crate with many networks. It shares the library's target folder."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, WORK / name
        self.networks: list[Network] = []
        self.profile = "debug"
        (self.folder / "src").mkdir(parents=True, exist_ok=True)

    def add(self, model: Path) -> Network:
        self.networks.append(Network.of(model, f"Net{len(self.networks)}", self.folder / "src"))
        return self.networks[-1]

    def build(self, release: bool = False) -> None:
        (self.folder / "Cargo.toml").write_text(
            f'[package]\nname = "{self.name}"\nedition = "2024"\n[workspace]\n'
            '[dependencies]\nshapewise = { path = "../../..", default-features = false, features = ["std"] }\n'
            '[profile.dev]\ndebug = "line-tables-only"\npackage.shapewise.opt-level = 1\n'
        )
        shutil.copy(ROOT / "Cargo.lock", self.folder)
        shutil.copy(Path(__file__).with_name("runner.rs"), self.folder / "src")
        modules = "".join(f"mod {it.stem.name};\n" for it in self.networks)
        arms = "".join(f'"{it.name}" => runner::run::<{it.stem.name}::{it.name}>(),\n' for it in self.networks)
        (self.folder / "src" / "main.rs").write_text(
            f"mod runner;\n{modules}fn main() {{\nmatch std::env::args().nth(1).unwrap().as_str() {{\n"
            f"{arms}_ => unreachable!(),\n}}\n}}\n"
        )
        self.profile = "release" if release else "debug"
        profile = ["--release"] if release else []
        subprocess.run(["cargo", "build", "-q", "--target-dir", TARGET, *profile], cwd=self.folder, check=True)

    def call(self, network: Network, mode: str, x: np.ndarray) -> bytes:
        program, weights = TARGET / self.profile / self.name, network.stem.with_suffix(".safetensors")
        arguments: list[str | Path] = [program, network.name, weights, mode]
        return subprocess.run(arguments, input=x.tobytes(), stdout=subprocess.PIPE, check=True).stdout

    def predict(self, network: Network, sequences: np.ndarray) -> np.ndarray:
        output = self.call(network, str(sequences.shape[1]), sequences)
        return np.frombuffer(output, np.float32).reshape(*sequences.shape[:2], -1)

    def pairs(self, network: Network, x: np.ndarray, expected: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The network's result for the graph's input `x`, beside each of the graph's outputs."""
        (axes, _), *outputs = network.ends()
        y = self.predict(network, as_sequences(x, axes))
        pairs = [
            (y[:, -1:] if is_last else y, as_sequences(wanted, axes))
            for (axes, is_last), wanted in zip(outputs, expected, strict=True)
        ]
        assert all(found.shape == wanted.shape for found, wanted in pairs), network
        return pairs

    def difference(self, network: Network, x: np.ndarray, expected: list[np.ndarray]) -> float:
        return float(np.max([np.abs(found - wanted).max() for found, wanted in self.pairs(network, x, expected)]))
