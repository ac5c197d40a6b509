"""Imports ONNX files with the `shapewise` command, compiles them in a user's crate, and runs them.

How a graph's inputs and outputs relate to the network's is read from the generated documentation, as a user would.
The variable SHAPEWISE may name a command that is already built.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

import onnx

ROOT = Path(__file__).resolve().parents[3]
TARGET = ROOT / "target"
WORK = TARGET / "onnx-evidence"

Arrays = dict[str, np.ndarray]


class Refused(Exception):
    """The importer's message."""


@cache
def command() -> Path:
    if "SHAPEWISE" in os.environ:
        return Path(os.environ["SHAPEWISE"])
    subprocess.run(["cargo", "build", "-q", "--features", "cli", "--bin", "shapewise"], cwd=ROOT, check=True)
    return TARGET / "debug" / "shapewise"


def session(model: Path | onnx.ModelProto, optimizes: bool = True) -> onnxruntime.InferenceSession:
    """ONNX Runtime on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    content = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def shown(name: str) -> str:
    """A tensor's name as the documentation shows it."""
    return re.sub(r"[^\w\-./:;,#]", "?", name[:120]) + ("..." if len(name) > 120 else "")


def write_if_changed(path: Path, content: bytes) -> None:
    """Leaves the file's time alone otherwise, so that Cargo does not compile it again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


@dataclass
class End:
    """An input or output of the graph. `steps` are those of the network's outputs that make it up."""

    name: str
    axes: list[str]
    steps: slice
    words: int | None

    def size(self) -> int:
        return int(np.prod([int(axis) for axis in self.axes if axis.isdigit()]))

    def as_sequences(self, array: np.ndarray) -> np.ndarray:
        """Its numbers as [sequence][step][number]."""
        axes = self.axes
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
    def of(model: Path, name: str, folder: Path, options: Sequence[str] = ()) -> "Network":
        with tempfile.TemporaryDirectory() as new:
            arguments: list[str | Path] = [command(), "import", model, "--name", name, "--out", new, *options]
            result = subprocess.run(arguments, capture_output=True, text=True, check=False)
            if result.returncode == 1:
                raise Refused(result.stderr.strip())
            assert result.returncode == 0, f"{model}: {result.stderr}"
            for path in Path(new).iterdir():
                write_if_changed(folder / path.name, path.read_bytes())
            return Network(name, folder / path.stem)

    def ends(self, are_inputs: bool) -> list[End]:
        pattern = r"/// (.*) the graph's `(.*)`, `\[(.*)\]`.*\n(?:.*token must be below (\d+))?"
        ends = []
        for start, name, axes, words in re.findall(pattern, self.stem.with_suffix(".rs").read_text()):
            skipped = re.search(r"after the first (\d+)", start)
            steps = slice(-1 if "last step" in start else int(skipped[1]) if skipped else 0, None)
            if ("takes one" in start) == are_inputs:
                ends.append(End(name, axes.split(", ") if axes else [], steps, int(words) if words else None))
        return ends

    def samples(self, inputs: Arrays) -> np.ndarray:
        """The graph's inputs as the network's: [sequence][step][number]."""
        named = {shown(name): array for name, array in inputs.items()}
        parts = [end.as_sequences(named[end.name]) for end in self.ends(are_inputs=True)]
        leading = np.broadcast_shapes(*(part.shape[:2] for part in parts))
        return np.concatenate([np.broadcast_to(part, (*leading, part.shape[2])) for part in parts], axis=2)


class Program:
    """Networks that are compiled together. All programs are binaries of one crate, whose target folder persists."""

    def __init__(self, name: str) -> None:
        self.name, self.folder = name, WORK / "src" / "bin" / name
        self.networks: list[Network] = []
        self.profile = "debug"
        self.folder.mkdir(parents=True, exist_ok=True)

    def add(self, model: Path, options: Sequence[str] = ()) -> Network:
        self.networks.append(Network.of(model, f"Net{len(self.networks)}", self.folder, options))
        return self.networks[-1]

    def build(self, release: bool = False) -> float:
        """Returns the seconds that it took."""
        manifest = (
            '[package]\nname = "onnx-evidence"\nedition = "2024"\n[workspace]\n'
            '[dependencies]\nshapewise = { path = "../..", default-features = false, features = ["std"] }\n'
            "[profile.dev]\ndebug = false\nincremental = false\npackage.shapewise.opt-level = 1\n"
        )
        write_if_changed(WORK / "Cargo.toml", manifest.encode())
        if not (WORK / "Cargo.lock").exists():
            shutil.copy(ROOT / "Cargo.lock", WORK)
        for path in (Path(__file__).with_name("runner.rs"), ROOT / "tests/onnx/numbers.rs"):
            write_if_changed(self.folder / path.name, path.read_bytes())
        modules = "".join(f"mod {it.stem.name};\n" for it in self.networks)
        arms = "".join(f'"{it.name}" => runner::run::<{it.stem.name}::{it.name}>(),\n' for it in self.networks)
        main = f"match std::env::args().nth(1).unwrap().as_str() {{\n{arms}_ => unreachable!(),\n}}"
        text = f"mod numbers;\nmod runner;\n{modules}fn main() {{\nrunner::with_large_stack(|| {main});\n}}\n"
        write_if_changed(self.folder / "main.rs", text.encode())
        self.profile, profile = ("release", ["--release"]) if release else ("debug", [])
        cargo: list[str | Path] = ["cargo", "build", "-q", "--target-dir", WORK / "target", *profile]
        subprocess.run([*cargo, "-p", "shapewise"], cwd=WORK, check=True)
        start = time.perf_counter()
        subprocess.run([*cargo, "--bin", self.name], cwd=WORK, check=True)
        return time.perf_counter() - start

    def call(self, network: Network, mode: str, x: np.ndarray) -> bytes:
        program, weights = WORK / "target" / self.profile / self.name, network.stem.with_suffix(".safetensors")
        arguments: list[str | Path] = [program, network.name, weights, mode]
        return subprocess.run(arguments, input=x.tobytes(), stdout=subprocess.PIPE, check=True).stdout

    def predict(self, network: Network, sequences: np.ndarray) -> np.ndarray:
        output = self.call(network, str(sequences.shape[1]), sequences)
        return np.frombuffer(output, np.float32).reshape(*sequences.shape[:2], -1)

    def pairs(self, network: Network, inputs: Arrays, outputs: Arrays) -> list[tuple[np.ndarray, np.ndarray]]:
        """The network's results for the graph's inputs, each beside the graph's output."""
        y, ends = self.predict(network, network.samples(inputs)), network.ends(are_inputs=False)
        named = {shown(name): array for name, array in outputs.items()}
        parts = np.split(y, np.cumsum([end.size() for end in ends])[:-1], axis=2)
        pairs = [(part[:, end.steps], end.as_sequences(named[end.name])) for part, end in zip(parts, ends, strict=True)]
        assert all(found.shape == wanted.shape for found, wanted in pairs), network
        return pairs

    def difference(self, network: Network, inputs: Arrays, outputs: Arrays) -> float:
        """The largest, as a share of an output's largest number where that is above 1."""
        pairs = self.pairs(network, inputs, outputs)
        return float(np.max([np.abs(found - wanted).max() / max(1, np.abs(wanted).max()) for found, wanted in pairs]))


def replace_erfc(graph: onnx.GraphProto) -> None:
    """Keras writes this operator, which ONNX and its runtime do not have."""
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Erfc":
            erf, one = (f"{node.output[0]}_{part}" for part in ("erf", "one"))
            graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), one))
            graph.node.insert(index + 1, onnx.helper.make_node("Sub", [one, erf], list(node.output)))
            node.op_type, node.output[0] = "Erf", erf


class Reference:
    """ONNX Runtime, with the outputs that a network was imported for."""

    def __init__(self, path: Path, network: Network, options: Sequence[str] = (), optimizes: bool = True) -> None:
        model, self.network = onnx.load(path), network
        names = {shown(name): name for node in model.graph.node for name in node.output}
        self.outputs = [names.get(end.name, end.name) for end in network.ends(are_inputs=False)]
        del model.graph.output[:]
        replace_erfc(model.graph)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs)
        self.ports = {port.name: port.type.tensor_type for port in model.graph.input}
        self.constants = dict(options[at + 1].rsplit("=", 1) for at, option in enumerate(options) if option == "--set")
        self.session = session(model, optimizes)

    def draw(self, seed: int, batch: int = 3, steps: int = 70) -> Arrays:
        """Random inputs. Those that the network does not take are zeros, or what they were set to."""
        random, ends = np.random.default_rng(seed), {end.name: end for end in self.network.ends(are_inputs=True)}
        steps += max(end.steps.start for end in self.network.ends(are_inputs=False))
        inputs, rows = {}, batch if any("batch" in end.axes for end in ends.values()) else 1
        for name in (port.name for port in self.session.get_inputs()):
            port, end = self.ports[name], ends.get(shown(name))
            kind = onnx.helper.tensor_dtype_to_np_dtype(port.elem_type)
            declared = [max(axis.dim_value, 0) for axis in port.shape.dim]
            if end is None:
                inputs[name] = np.full([size or rows for size in declared], float(self.constants.get(name, 0)), kind)
                continue
            sizes = {"batch": batch, "time": steps}
            shape = [int(axis) if axis.isdigit() else declared[at] or sizes[axis] for at, axis in enumerate(end.axes)]
            is_whole = end.words or not np.issubdtype(kind, np.floating)
            numbers = random.integers(end.words or 2, size=shape) if is_whole else random.normal(size=shape)
            inputs[name] = np.asarray(numbers, kind)
        return inputs

    def run(self, inputs: Arrays) -> Arrays:
        return dict(zip(self.outputs, self.session.run(self.outputs, inputs), strict=True))


def models(folders: Sequence[Path]) -> list[tuple[Path, list[str]]]:
    """The models in some folders, each with the options in the second column of an `index.tsv` beside it."""
    found = []
    for path in (
        path for folder in folders for path in (sorted(folder.rglob("*.onnx")) if folder.is_dir() else [folder])
    ):
        index = path.with_name("index.tsv")
        rows = [line.split("\t") for line in index.read_text().splitlines()] if index.exists() else []
        found.append((path, next((row[1].split() for row in rows if row[0] == path.name), [])))
    return found


def program_name(path: Path) -> str:
    return re.sub(r"\W", "_", f"{path.parent.name}_{path.stem}")
