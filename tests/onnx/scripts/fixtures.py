"""Makes the models of ../fixtures, the source that each is imported as, and ONNX Runtime's results for them.

Read the changes to the .rs files before you commit them. keras_fixtures.py makes the Keras models.
"""

import tempfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import Network, Reference
from onnx.helper import (
    make_graph,
    make_model_gen_version,
    make_node,
    make_opsetid,
    make_tensor_value_info,
)
from pytorch import Apply, Recurrent, Residual, export, unsettle
from pytorch_exports import export as export_twice
from pytorch_exports import networks
from safetensors.numpy import save_file
from torch import nn

import onnx

FOLDER = Path(__file__).resolve().parents[1] / "fixtures"
BATCH_FIRST, BATCH_SECOND = {0: "batch"}, {1: "batch"}


def named(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def picture() -> nn.Module:
    inner = [nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=4, bias=False), nn.Hardswish(), nn.Conv2d(4, 4, 1)]
    return named(
        scale=Apply(lambda x: (x - torch.tensor([0.1, 0.4]).view(2, 1, 1)) / 0.5),
        pad=nn.ZeroPad2d((1, 0, 2, 1)),
        stem=nn.Conv2d(2, 4, (3, 2)),
        clip=nn.ReLU6(),
        norm=nn.BatchNorm2d(4, eps=1e-3, momentum=0.01),
        skip=Residual(nn.Sequential(*inner)),
        down=Residual(nn.Sequential(nn.Conv2d(4, 5, 3, 2, 1), nn.SiLU()), nn.Conv2d(4, 5, 1, 2)),
        peak=nn.MaxPool2d(2, ceil_mode=True),
        blur=nn.AvgPool2d(3, 1, 1, count_include_pad=False),
        bend=nn.GELU(),
        mean=nn.AdaptiveAvgPool2d(1),
        flat=Apply(lambda x: x.view(x.size(0), -1)),
        hidden=nn.Linear(5, 6),
        level=nn.LayerNorm(6),
        curve=nn.GELU("tanh"),
        split=nn.Unflatten(1, (2, 3)),
        mix=nn.Conv1d(2, 2, 2, padding=1),
        join=nn.Flatten(),
        head=nn.Linear(8, 3),
        odds=nn.LogSoftmax(1),
    )


def recurrent(layer: nn.RNNBase, returns: str) -> nn.Module:
    return named(embed=nn.Linear(2, 3), memory=Recurrent(layer, returns), head=nn.Linear(4, 2))


def from_pytorch() -> None:
    lstm = recurrent(nn.LSTM(3, 4, 2, batch_first=True), "last")
    gru, rnn = recurrent(nn.GRU(3, 4, 2), "state"), recurrent(nn.RNN(3, 4), "sequence")
    for name, network, shape, dynamic in [
        ("picture", picture(), [2, 2, 9, 10], BATCH_FIRST),
        ("lstm", lstm, [2, 4, 2], BATCH_FIRST),
        ("gru", gru, [4, 2, 2], {}),
        ("rnn", rnn, [4, 2, 2], BATCH_SECOND),
    ]:
        export(unsettle(network), torch.randn(shape), FOLDER / f"torch_{name}.onnx", None, dynamic)
        dynamic = {0: "time", 1: "batch"} if name in ("gru", "rnn") else dynamic
        export(network, torch.randn(shape), FOLDER / f"older_{name}.onnx", 13, dynamic)


def graphs() -> None:
    """Joins, tokens, attention, a state that goes in and out, and a causal stack, each from one of the exporters."""
    all_networks = networks()
    for exporter, name in [("torch", "unet"), ("older", "language"), ("torch", "cell"), ("older", "causal")]:
        network, inputs, axes = all_networks[name]
        with tempfile.TemporaryDirectory() as folder:
            export_twice(unsettle(network), inputs, axes, Path(folder) / name)
            onnx.save(onnx.load(Path(folder) / f"{exporter}_{name}.onnx"), FOLDER / f"{exporter}_{name}.onnx")


def by_hand() -> None:
    """What other exporters write: `auto_pad`, a bias of its own, dropout, and a scaled `Gemm` on a transposed input."""
    random = np.random.default_rng(1)
    shapes = {"filters": (3, 1, 4, 2), "offsets": (3, 1, 1), "matrix": (18, 4), "row": (1, 4)}
    tensors = {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in tensors.items()]
    nodes = [
        make_node("Conv", ["x", "filters"], ["a"], auto_pad="SAME_LOWER", strides=[2, 1]),
        make_node("Add", ["offsets", "a"], ["b"]),
        make_node("LeakyRelu", ["b"], ["c"], alpha=0.2),
        make_node("MaxPool", ["c"], ["d"], auto_pad="SAME_UPPER", kernel_shape=[3, 2], strides=[2, 2]),
        make_node("Identity", ["d"], ["e"]),
        make_node("Flatten", ["e"], ["f"]),
        make_node("Dropout", ["f"], ["g"], ratio=0.25),
        make_node("Transpose", ["g"], ["h"]),
        make_node("Gemm", ["h", "matrix", "row"], ["i"], transA=1, alpha=0.5, beta=2.0),
        make_node("HardSigmoid", ["i"], ["y"]),
    ]
    x = make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 1, 7, 5])
    y = make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", 4])
    model = make_model_gen_version(
        make_graph(nodes, "others", [x], [y], constants), opset_imports=[make_opsetid("", 10)]
    )
    onnx.save(model, FOLDER / "others.onnx")


def strip(path: Path) -> None:
    """Removes the exporter's notes, which are large and hold stack traces."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    path.write_bytes(model.SerializeToString())


def record() -> None:
    """Writes the source and the results of each model."""
    for data in FOLDER.glob("*.data"):
        if data.stat().st_size == 0:
            data.unlink()
    results = {}
    for path in sorted(FOLDER.glob("*.onnx")):
        strip(path)
        network = Network.of(path, path.stem.title().replace("_", ""), FOLDER)
        network.stem.with_suffix(".safetensors").unlink()
        reference = Reference(path, network)
        x = reference.draw(1, steps=6)
        y = reference.run(x)
        outputs = [
            end.as_sequences(array) for end, array in zip(network.ends(are_inputs=False), y.values(), strict=True)
        ]
        results[f"{path.stem}.x"], results[f"{path.stem}.y"] = network.samples(x), np.concatenate(outputs, axis=2)
    save_file(results, FOLDER / "results.safetensors")


def main() -> None:
    torch.manual_seed(1)
    from_pytorch()
    graphs()
    by_hand()
    record()


if __name__ == "__main__":
    main()
