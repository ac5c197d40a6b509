"""Writes a PyTorch module as a .tflite file, with the channels last and its batch norms folded.

A signal is a picture of one row. XNNPACK itself fuses a pad or a ReLU with the convolution beside it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import layers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import nn

ACTIVATIONS = {nn.ReLU: "RELU", nn.Sigmoid: "LOGISTIC", nn.Tanh: "TANH", nn.ELU: "ELU", nn.GELU: "GELU"}
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


def channels_last(x: torch.Tensor) -> np.ndarray:
    picture = x.unsqueeze(2) if x.dim() == 3 else x
    return picture.detach().movedim(1, -1).contiguous().numpy()


def pair(sizes: Any, of_signal: int = 1) -> tuple[int, int]:
    """An option along the rows and along the columns."""
    return (of_signal, sizes[0]) if len(sizes) == 1 else tuple(sizes)


@dataclass(frozen=True)
class Value:
    index: int
    shape: tuple[int, ...]


class Writer:
    def __init__(self, input_shape: tuple[int, ...]) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()], subgraphs=[self.graph])
        self.input = self.tensor(input_shape)

    def tensor(self, shape: Sequence[int], kind: int = schema.TensorType.FLOAT32, buffer: int = 0) -> Value:
        self.graph.tensors.append(schema.TensorT(shape=list(shape), type=kind, buffer=buffer))
        return Value(len(self.graph.tensors) - 1, tuple(shape))

    def constant(self, values: Any) -> Value:
        """Whole numbers become `i32`, and the rest `f32`."""
        array = np.asarray(values.detach() if isinstance(values, torch.Tensor) else values)
        is_whole = array.dtype.kind == "i"
        data = array.astype(np.int32 if is_whole else np.float32).tobytes()
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        kind = schema.TensorType.INT32 if is_whole else schema.TensorType.FLOAT32
        return self.tensor(array.shape, kind, len(self.model.buffers) - 1)

    def operator(self, name: str, inputs: list[Any], shape: Sequence[int], options: Any = None) -> Value:
        """An input that is not a `Value` is a constant."""
        indices = [(it if isinstance(it, Value) else self.constant(it)).index for it in inputs]
        code, y = getattr(schema.BuiltinOperator, name), self.tensor(shape)
        node = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes), inputs=indices, outputs=[y.index])
        if options:
            node.builtinOptions = options
            node.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        self.graph.operators.append(node)
        return y

    def arithmetic(self, kind: str, left: Value, right: Any) -> Value:
        return self.operator(kind.upper(), [left, right], left.shape, getattr(schema, f"{kind}OptionsT")())

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.operator("RESHAPE", [x, shape], shape)

    def mean(self, x: Value, axes: list[int]) -> Value:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.operator("MEAN", [x, axes], shape, schema.ReducerOptionsT(keepDims=True))

    def pad(self, x: Value, rows: tuple[int, int], columns: tuple[int, int]) -> Value:
        sides = [(0, 0), rows, columns, (0, 0)]
        shape = [size + sum(added) for size, added in zip(x.shape, sides, strict=True)]
        return self.operator("PAD", [x, sides], shape) if any(rows + columns) else x

    def dense(self, x: Value, weight: torch.Tensor, bias: torch.Tensor) -> Value:
        if len(x.shape) == 4:  # `Flatten` moves nothing, so the weights take the order of the picture.
            samples, rows, columns, channels = x.shape
            weight = weight.reshape(-1, channels, rows, columns).movedim(1, -1).flatten(1)
            x = self.reshape(x, samples, weight.shape[1])
        options = schema.FullyConnectedOptionsT(keepNumDims=True)
        return self.operator("FULLY_CONNECTED", [x, weight, bias], (*x.shape[:-1], len(weight)), options)

    def convolution(
        self,
        x: Value,
        weight: torch.Tensor,
        bias: Any,
        stride: Sequence[int] = (1, 1),
        dilation: Sequence[int] = (1, 1),
    ) -> Value:
        kernel = channels_last(weight)
        spans = [(size - 1) * step + 1 for size, step in zip(kernel.shape[1:3], dilation, strict=True)]
        sides = [(side - span) // step + 1 for side, span, step in zip(x.shape[1:3], spans, stride, strict=True)]
        shape, bias = (x.shape[0], *sides, len(kernel)), np.zeros(len(kernel)) if bias is None else bias
        name, options = "CONV_2D", schema.Conv2DOptionsT()
        if kernel.shape[3] == 1 and x.shape[3] > 1:
            name, kernel = "DEPTHWISE_CONV_2D", kernel.swapaxes(0, 3)
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=shape[3] // x.shape[3])
        options.padding = VALID
        options.strideH, options.strideW = stride
        options.dilationHFactor, options.dilationWFactor = dilation
        return self.operator(name, [x, kernel, bias], shape, options)

    def transposed_convolution(self, x: Value, layer: Any) -> Value:
        """Padding is taken to be that which multiplies each side by the stride."""
        stride, window, pads = pair(layer.stride), pair(layer.kernel_size), pair(layer.padding, 0)
        sides = [(x.shape[1 + axis] - 1) * stride[axis] + window[axis] - 2 * pads[axis] for axis in (0, 1)]
        shape, kernel = (x.shape[0], *sides, layer.out_channels), channels_last(layer.weight.transpose(0, 1))
        options = schema.TransposeConvOptionsT(
            padding=SAME if any(pads) else VALID, strideH=stride[0], strideW=stride[1]
        )
        return self.operator("TRANSPOSE_CONV", [shape, kernel, x, layer.bias], shape, options)

    def pool(self, x: Value, layer: Any) -> Value:
        """A max pool is padded with zeros, which is right behind a ReLU."""
        kind, options = type(layer).__name__, schema.Pool2DOptionsT(padding=VALID)
        window, stride, pad = (int(np.max(it)) for it in (layer.kernel_size, layer.stride, layer.padding))
        rank = 1 if kind.endswith("1d") else 2
        options.filterHeight, options.filterWidth = pair([window] * rank)
        options.strideH, options.strideW = pair([stride] * rank)
        x = self.pad(x, (pad, pad) if rank == 2 else (0, 0), (pad, pad))
        rows = (x.shape[1] - options.filterHeight) // options.strideH + 1
        shape = (x.shape[0], rows, (x.shape[2] - window) // stride + 1, x.shape[3])
        return self.operator("MAX_POOL_2D" if kind.startswith("Max") else "AVERAGE_POOL_2D", [x], shape, options)

    def upsample(self, x: Value, layer: nn.Upsample) -> Value:
        samples, rows, columns, channels = x.shape
        sides = (1 if self.input.shape[1] == 1 else 2 * rows, 2 * columns)
        shape = (samples, *sides, channels)
        if layer.mode == "nearest":
            return self.operator("RESIZE_NEAREST_NEIGHBOR", [x, sides], shape, schema.ResizeNearestNeighborOptionsT())
        return self.operator("RESIZE_BILINEAR", [x, sides], shape, schema.ResizeBilinearOptionsT(halfPixelCenters=True))

    def norm(self, x: Value, layer: nn.LayerNorm | nn.GroupNorm) -> Value:
        shape, axes = x.shape, [len(x.shape) - 1]
        if isinstance(layer, nn.GroupNorm):
            groups, axes = layer.num_groups, [1, 3]
            x = self.reshape(x, shape[0], math.prod(shape[1:3]), groups, shape[3] // groups)
        centred = self.arithmetic("Sub", x, self.mean(x, axes))
        variance = self.mean(self.operator("SQUARE", [centred], x.shape), axes)
        scale = self.operator("RSQRT", [self.arithmetic("Add", variance, [layer.eps])], variance.shape)
        z = self.arithmetic("Mul", centred, scale)
        z = z if z.shape == shape else self.reshape(z, *shape)
        return self.arithmetic("Add", self.arithmetic("Mul", z, layer.weight), layer.bias)

    def attention(self, x: Value, layer: nn.MultiheadAttention) -> Value:
        (samples, steps, _), heads, width = x.shape, layer.num_heads, layer.head_dim
        by_step, by_head, swap = (samples, steps, heads, width), (samples, heads, steps, width), [0, 2, 1, 3]

        def project(part: int, scale: float = 1.0) -> Value:
            weight, bias = (tensor.chunk(3)[part] * scale for tensor in (layer.in_proj_weight, layer.in_proj_bias))
            return self.operator("TRANSPOSE", [self.reshape(self.dense(x, weight, bias), *by_step), swap], by_head)

        factors, square = [project(0, width**-0.5), project(1)], (samples, heads, steps, steps)
        scores = self.operator("BATCH_MATMUL", factors, square, schema.BatchMatMulOptionsT(adjY=True))
        shares = self.layer(nn.Softmax(-1), scores)
        mixed = self.operator("BATCH_MATMUL", [shares, project(2)], by_head, schema.BatchMatMulOptionsT())
        return self.layer(layer.out_proj, self.reshape(self.operator("TRANSPOSE", [mixed, swap], by_step), *x.shape))

    def chain(self, modules: list[nn.Module], x: Value, declared: Sequence[layers.Layer] = ()) -> Value:
        """`declared` has the names in a graph. Each batch norm must follow a convolution that nothing else reads."""
        outputs = {layers.INPUT: x}
        for index, module in enumerate(modules):
            following = modules[index + 1] if index + 1 < len(modules) else None
            if isinstance(following, nn.BatchNorm1d | nn.BatchNorm2d):
                module = nn.utils.fuse_conv_bn_eval(module, following)  # type: ignore[type-var]
            name, inputs = (declared[index].name, declared[index].inputs) if declared else ("", ())
            x = outputs[name] = self.layer(module, *([outputs[it] for it in inputs] or [x]))
        return x

    def layer(self, layer: Any, x: Value, *others: Value) -> Value:
        match layer:
            case layers.Graph():
                return self.chain(list(layer), x, layer.layers)
            case layers.Skip():
                return self.arithmetic("Add", self.chain(list(layer)[:-1], x), self.layer(layer.shortcut, x))
            case nn.Sequential():
                return self.chain(list(layer), x)
            case layers.Pointwise():
                return self.convolution(x, layer.weight.unsqueeze(2), layer.bias)
            case nn.Linear():
                return self.dense(x, layer.weight, layer.bias)
            case nn.Conv1d() | nn.Conv2d():
                rows, columns = pair(layer.padding, 0)
                before = layer.history() if isinstance(layer, layers.Causal) else columns
                padded = self.pad(x, (rows, rows), (before, columns))
                return self.convolution(padded, layer.weight, layer.bias, pair(layer.stride), pair(layer.dilation))
            case nn.ConvTranspose1d() | nn.ConvTranspose2d():
                return self.transposed_convolution(x, layer)
            case nn.MaxPool1d() | nn.MaxPool2d() | nn.AvgPool1d() | nn.AvgPool2d():
                return self.pool(x, layer)
            case nn.AdaptiveAvgPool1d() | nn.AdaptiveAvgPool2d():
                return self.mean(x, [1, 2])
            case nn.Upsample():
                return self.upsample(x, layer)
            case nn.LayerNorm() | nn.GroupNorm():
                return self.norm(x, layer)
            case nn.TransformerEncoderLayer():
                x = self.norm(self.arithmetic("Add", x, self.attention(x, layer.self_attn)), layer.norm1)
                fed = self.chain([layer.linear1, nn.ReLU(), layer.linear2], x)
                return self.norm(self.arithmetic("Add", x, fed), layer.norm2)
            case layers.Arithmetic():
                return self.arithmetic(layer.kind, x, *others)
            case layers.Concat():
                shape = (*x.shape[:3], sum(it.shape[3] for it in (x, *others)))
                return self.operator("CONCATENATION", [x, *others], shape, schema.ConcatenationOptionsT(axis=3))
            case layers.Slice():
                shape = (*x.shape[:3], layer.end - layer.start)
                return self.operator("SLICE", [x, [0, 0, 0, layer.start], shape], shape)
            case nn.Softmax():
                return self.operator("SOFTMAX", [x], x.shape, schema.SoftmaxOptionsT(beta=1.0))
            case nn.LeakyReLU():
                return self.operator("LEAKY_RELU", [x], x.shape, schema.LeakyReluOptionsT(alpha=layer.negative_slope))
            case nn.SiLU():
                return self.arithmetic("Mul", x, self.layer(nn.Sigmoid(), x))
            case nn.Flatten() | nn.Identity() | nn.Dropout() | nn.BatchNorm1d() | nn.BatchNorm2d():
                return x
        return self.operator(ACTIVATIONS[type(layer)], [x], x.shape)


def write(module: nn.Module, input_shape: tuple[int, ...]) -> bytes:
    writer, builder = Writer(input_shape), flatbuffers.Builder()
    writer.graph.inputs, writer.graph.outputs = [writer.input.index], [writer.layer(module, writer.input).index]
    builder.Finish(writer.model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
