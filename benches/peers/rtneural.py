"""RTNeural as a peer for prediction, on stacks of dense and recurrent layers. It is compiled from a checkout."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from networks import Network, Prediction
from ours import CRATE, HERE
from timing import Trial, agrees, best
from torch import nn

FOLDER = CRATE / "rtneural"
ACTIVATIONS = {nn.ReLU: "ReLuActivationT", nn.Sigmoid: "SigmoidActivationT", nn.Tanh: "TanhActivationT"}
ALIGNMENT = 64
BUILDS = {
    "xsimd": ["-DRTNEURAL_USE_XSIMD=1", "-Imodules/xsimd/include"],
    "Eigen": ["-DRTNEURAL_USE_EIGEN=1", "-Imodules/Eigen", "-DEIGEN_STACK_ALLOCATION_LIMIT=0"],
}
if torch.backends.cpu.get_cpu_capability() == "AVX512":  # Shorter vectors are faster on the smallest layers.
    BUILDS["xsimd-AVX2"] = [*BUILDS["xsimd"], "-mno-avx512f"]


def supports(network: Network) -> bool:
    return all(type(it) in (nn.Linear, *ACTIVATIONS) or isinstance(it, nn.RNNBase) for it in network.module())


def setters(layer: nn.Module) -> dict[str, torch.Tensor]:
    """RTNeural's methods that set a layer's tensors, and those tensors as it orders them."""
    if isinstance(layer, nn.Linear):
        return {"setWeights": layer.weight, "setBias": layer.bias}
    if not isinstance(layer, nn.RNNBase):
        return {}
    input_weight, hidden_weight, input_bias, hidden_bias = layer.parameters()
    if isinstance(layer, nn.LSTM):
        return {"setWVals": input_weight.T, "setUVals": hidden_weight.T, "setBVals": input_bias + hidden_bias}
    tensors = {
        "setWVals": input_weight.T,
        "setUVals": hidden_weight.T,
        "setBVals": torch.stack([input_bias, hidden_bias]),
    }
    # Its update gate comes before its reset gate.
    return {method: tensor.unflatten(1, (3, -1))[:, [1, 0, 2]].flatten(1) for method, tensor in tensors.items()}


def source(network: Network) -> str:
    """A model, with the functions `load_NAME` and `run_NAME`."""
    name, width, types, loads = network.name, network.shape[0], [], ""
    for index, layer in enumerate(network.module()):
        if isinstance(layer, nn.Linear):
            types.append(f"DenseT<float, {width}, {layer.out_features}>")
            width = layer.out_features
        elif isinstance(layer, nn.RNNBase):
            types.append(f"{layer.mode}LayerT<float, {width}, {layer.hidden_size}>")
            width = layer.hidden_size
        else:
            types.append(f"{ACTIVATIONS[type(layer)]}<float, {width}>")
        for method, tensor in setters(layer).items():
            argument = f"matrix{tuple(tensor.shape)}" if tensor.dim() == 2 else f"vector({len(tensor)})"
            loads += (
                f"    model_{name}.get<{index}>().{method}(tensors.{argument}{'.data()' * (method == 'setBias')});\n"
            )
    return f"""
static ModelT<float, {network.shape[0]}, {width}, {", ".join(types)}> model_{name};

extern "C" void load_{name}(const float* numbers) {{
    Tensors tensors{{numbers}};
{loads}    model_{name}.reset();
}}

extern "C" void run_{name}(const float* inputs, int stride, float* outputs, int count, int repeats) {{
    run(model_{name}, inputs, stride, outputs, count, repeats);
}}
"""


def start_builds(checkout: Path, networks: list[Network]) -> list[subprocess.Popen[bytes]]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    file = FOLDER / "networks.cpp"
    file.write_text('#include "rtneural.hpp"\n' + "".join(map(source, networks)))
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-w", "-I.", f"-I{HERE}"]
    # The builds share a process, so each must call its own copy of RTNeural, and as directly as a program would.
    command += ["-shared", "-fPIC", "-fvisibility-inlines-hidden", "-fno-semantic-interposition"]
    command += [f"-DRTNEURAL_DEFAULT_ALIGNMENT={ALIGNMENT}", "-DRTNEURAL_NAMESPACE=RTNeural", str(file)]
    return [
        subprocess.Popen([*command, *flags, "-o", FOLDER / f"{build}.so"], cwd=checkout)
        for build, flags in BUILDS.items()
    ]


def aligned(rows: torch.Tensor) -> torch.Tensor:
    """RTNeural loads a row of several numbers as whole, aligned vectors. PyTorch aligns a tensor to 64 bytes."""
    width = rows.shape[1]
    return nn.functional.pad(rows, (0, -width % (ALIGNMENT // 4) if width > 1 else 0)).clone()


def trials(prediction: Prediction) -> Iterator[Trial]:
    """The loop is in C++, and long enough to hide the call from Python."""
    network, count = prediction.network, prediction.network.samples(prediction.x)
    numbers = torch.cat([tensor.flatten() for layer in prediction.module for tensor in setters(layer).values()])
    x, y = aligned(prediction.x.reshape(count, -1)), torch.empty_like(prediction.y)
    repeats = max(1, min(20_000, 20_000_000 // len(numbers)) // count)

    def run(library: ctypes.CDLL, repeats: int) -> None:
        inputs, outputs = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, y))
        getattr(library, f"run_{network.name}")(inputs, x.shape[1], outputs, count, repeats)

    for build in BUILDS:
        library = ctypes.CDLL(str(FOLDER / f"{build}.so"))
        getattr(library, f"load_{network.name}")(ctypes.c_void_p(numbers.data_ptr()))
        y.fill_(np.nan)
        run(library, 1)
        if agrees(f"RTNeural with {build}", y.numpy(), prediction):
            yield Trial(
                prediction.cell, "RTNeural", partial(best, partial(run, library, repeats), count * repeats), build
            )
