"""Builds and runs a user's crate that holds the networks, with Cargo's default release profile."""

import os
import shutil
import subprocess
from pathlib import Path

import torch
from networks import Network
from peers import inputs
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent
CRATE = HERE.parents[1] / "target" / "peers"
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
    call = (
        f'recurrent::<Net, BATCH>("{name}")'
        if network.recurrent
        else f'feed_forward::<Net, _, BATCH>("{name}", {loss})'
    )
    calls = "".join(f"    peers::{call.replace('BATCH', str(batch))};\n" for batch in network.batches)
    layers = "".join(f"    {layer.declaration()},\n" for layer in network.layers)
    declaration = f"network! {{ struct Net: {shape(network.shape)} -> {shape(output)} {{\n{layers}}} }}"
    return f"use shapewise::prelude::*;\n\n{declaration}\n\nfn main() {{\n{calls}}}\n"


def write(networks: list[Network]) -> None:
    """Writes the crate, with PyTorch's weights, inputs and outputs for it to check itself against."""
    for folder in ("src/bin", "data"):
        (CRATE / folder).mkdir(parents=True, exist_ok=True)
    files = {"Cargo.toml": MANIFEST, "src/bin/limit.rs": "fn main() {\n    peers::report_limit();\n}\n"}
    files |= {
        "src/lib.rs": (HERE / "harness.rs").read_text(),
        "src/timing.rs": (HERE / "../support/timing.rs").read_text(),
    }
    files |= {f"src/bin/{it.name}.rs": program(it) for it in networks}
    for name, text in files.items():
        (CRATE / name).write_text(text)
    shutil.copy(HERE.parents[1] / "Cargo.lock", CRATE)
    for network in networks:
        module = network.module().eval()
        save_file(module.state_dict(), CRATE / "data" / f"{network.name}.safetensors")
        for batch in network.batches:
            with torch.no_grad():
                x = inputs(network, batch)
                save_file({"x": x, "y": module(x)}, CRATE / "data" / f"{network.name}.{batch}.safetensors")


def build(names: list[str]) -> None:
    subprocess.run(
        ["cargo", "build", "--release", "--quiet", *(f"--bin={name}" for name in names)], cwd=CRATE, check=True
    )


def run(name: str) -> dict[str, tuple[float, int]]:
    """For each cell, the microseconds and the multiply-adds of a forward pass."""
    environment = os.environ | {"RAYON_NUM_THREADS": "1"}
    text = subprocess.check_output([CRATE / "target" / "release" / name], cwd=CRATE, env=environment, text=True)
    return {cell: (float(time), int(work)) for _, cell, time, work in (line.split(",") for line in text.splitlines())}
