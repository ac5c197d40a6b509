"""ONNX Runtime, OpenVINO and LiteRT as peers for prediction, each on one thread."""

import io
from collections.abc import Iterator
from functools import cache, partial

import litert_file
import numpy as np
import onnxruntime as ort
import openvino
import torch
from ai_edge_litert.interpreter import Interpreter
from networks import Prediction
from timing import Call, Trial, agrees, best_without_python
from torch import nn

Loaded = tuple[Call, np.ndarray]
"""The call that predicts again from an input that the runtime already holds, and its output."""

ort.disable_telemetry_events()


def onnx_runtime(file: bytes, x: np.ndarray) -> Loaded:
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    settings.log_severity_level = 3
    runtime = ort.InferenceSession(file, settings, providers=["CPUExecutionProvider"])
    y = runtime.run(None, {"x": x})[0]
    binding = runtime.io_binding()
    binding.arrays = x, y  # The binding does not keep them alive itself.
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    return partial(runtime.run_with_iobinding, binding), y


def open_vino(file: bytes, x: np.ndarray) -> Loaded:
    # Without the hint, it computes in bf16 where the processor can.
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    core = openvino.Core()
    request = core.compile_model(core.read_model(file), "CPU", settings).create_infer_request()
    y = request.infer([x])[0]
    # The method of the base class is the native one, without the Python that sorts its inputs and outputs.
    return partial(super(openvino.InferRequest, request).infer, {}, True, False), y


def litert(module: nn.Module, x: torch.Tensor) -> Loaded:
    """It has the channels last, and reordering its input and output is not timed."""
    is_sequence = any(isinstance(layer, nn.TransformerEncoderLayer) for layer in module.children())
    values = x.numpy() if is_sequence or x.dim() == 2 else litert_file.channels_last(x)
    runtime = Interpreter(model_content=litert_file.write(module, values.shape), num_threads=1)
    runtime.allocate_tensors()
    runtime.set_tensor(runtime.get_input_details()[0]["index"], values)
    runtime.invoke()
    y = runtime.get_tensor(runtime.get_output_details()[0]["index"])
    return runtime.invoke, np.moveaxis(y, -1, 1) if y.ndim == 4 else y


def load(module: nn.Module, x: torch.Tensor, recurrent: bool = False) -> dict[str, Loaded]:
    file = io.BytesIO()
    torch.onnx.export(module, (x,), file, dynamo=False, opset_version=20, input_names=["x"], output_names=["y"])  # type: ignore[arg-type]
    loaded = {
        "ONNX Runtime": onnx_runtime(file.getvalue(), x.numpy()),
        "OpenVINO": open_vino(file.getvalue(), x.numpy()),
    }
    return loaded if recurrent else loaded | {"LiteRT": litert(module, x)}


@cache
def idle() -> dict[str, Loaded]:
    return load(nn.ReLU().eval(), torch.zeros(1, 1))


def trials(prediction: Prediction) -> Iterator[Trial]:
    """A stream is given to them whole. That stands for a stream in blocks, but not for one of single steps."""
    if prediction.cell == "stream 1":
        return
    network = prediction.network
    for peer, (call, y) in load(prediction.module, prediction.x, network.recurrent).items():
        if agrees(peer, y, prediction):
            measure = partial(best_without_python, call, idle()[peer][0], network.samples(prediction.x))
            yield Trial(prediction.cell, peer + ", offline" * bool(network.blocks), measure)
