"""Builds and runs a user's crate that holds the networks, with Cargo's default release profile."""

import os
import shutil
import subprocess
from pathlib import Path

from layers import INPUT
from networks import Network, Prediction
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent
CRATE = HERE.parents[1] / "target" / "peers"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CRATE / "target")).resolve()
MANIFEST = """[package]
name = "peers"
edition = "2024"

[dependencies]
shapewise = { path = "../..", default-features = false, features = ["threads"] }
bytemuck = "1"
fearless_simd = "1"

[workspace]
"""


def shape(sizes: tuple[int, ...]) -> str:
    return f"Shape{len(sizes)}<{', '.join(map(str, sizes))}>"


def program(network: Network) -> str:
    name, output = network.name, network.output_shape()
    loss = "Mse, |_| Tensor::filled(0.5)" if network.regresses else f"CrossEntropy, |index| index % {output[0]}"
    ways = ["", "_unprepared"] if network.times_unprepared else [""]
    calls = [f'stream{way}::<Net, {block}>("{name}")' for block in network.blocks for way in ways]
    for batch in network.batches:
        if not network.blocks:
            calls += [f'predict{way}::<Net, {batch}>("{name}")' for way in ways]
        if network.trains and network.recurrent:
            calls += [f'train_on_sequences::<Net, {batch}>("{name}")']
        elif network.trains:
            calls += [f'train::<Net, _, {batch}>("{name}", {loss})']
    body = "".join(f"    peers::{call};\n" for call in calls)
    is_named = any(INPUT in layer.inputs for layer in network.layers)
    source = f"({INPUT}: {shape(network.shape)})" if is_named else shape(network.shape)
    layers = "".join(f"    {layer.declaration()},\n" for layer in network.layers)
    declaration = f"network! {{ struct Net: {source} -> {shape(output)} {{\n{layers}}} }}"
    return f"use shapewise::prelude::*;\n\n{declaration}\n\nfn main() {{\n{body}}}\n"


def write(networks: list[Network]) -> None:
    """A file that has not changed is left alone, so that Cargo does not build it again."""
    for folder in ("src/bin", "data"):
        (CRATE / folder).mkdir(parents=True, exist_ok=True)
    files = {"Cargo.toml": MANIFEST, "src/bin/limit.rs": "fn main() {\n    peers::report_limit();\n}\n"}
    files |= {
        "src/lib.rs": (HERE / "harness.rs").read_text(),
        "src/timing.rs": (HERE / "../support/timing.rs").read_text(),
    }
    files |= {f"src/bin/{it.name}.rs": program(it) for it in networks}
    for name, text in files.items():
        if not (CRATE / name).exists() or (CRATE / name).read_text() != text:
            (CRATE / name).write_text(text)
    shutil.copy(HERE.parents[1] / "Cargo.lock", CRATE)


def write_data(network: Network, predictions: list[Prediction]) -> None:
    """PyTorch's weights, inputs and outputs, for the program to check itself against."""
    save_file(predictions[0].module.state_dict(), CRATE / "data" / f"{network.name}.safetensors")
    cells = {it.cell: {"x": it.x, "y": it.y.contiguous()} for it in predictions}
    cells |= {f"train {batch}": {"x": network.inputs(batch)} for batch in network.training_batches()}
    for cell, tensors in cells.items():
        save_file(tensors, CRATE / "data" / f"{network.name}.{cell}.safetensors")


def start_build(names: list[str]) -> subprocess.Popen[bytes]:
    command = ["cargo", "build", "--release", "--quiet", f"--target-dir={TARGET}"]
    return subprocess.Popen([*command, *(f"--bin={name}" for name in names)], cwd=CRATE)


def run(name: str) -> dict[str, tuple[float, int]]:
    """For each cell, the microseconds and the multiply-adds of a forward pass."""
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    text = subprocess.check_output([TARGET / "release" / name], cwd=CRATE, env=environment, text=True)
    return {cell: (float(time), int(work)) for _, cell, time, work in (line.split(",") for line in text.splitlines())}
