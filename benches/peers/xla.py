"""JAX as a peer, on plain stacks of dense, convolution and recurrent layers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax import lax
from networks import Network, Prediction
from pytorch import to_logits
from timing import RATE, Call, Trial, agrees, best_without_python
from torch import nn

Function = Callable[..., Any]

jax.config.update("jax_cpu_enable_async_dispatch", False)


def jax_parameters(module: nn.Module) -> list[list[jax.Array]]:
    """Each layer's tensors with the outputs last. A dense layer after a flatten takes its channels last too."""
    layers, channels = [], 0
    for layer in module.children():
        tensors = [tensor.detach().numpy() for tensor in layer.parameters()]
        if isinstance(layer, nn.Linear) and channels:
            tensors[0] = (
                tensors[0].reshape(layer.out_features, channels, -1).transpose(0, 2, 1).reshape(layer.out_features, -1)
            )
        channels = layer.out_channels if isinstance(layer, nn.Conv2d) else 0 if tensors else channels
        layers.append(
            [jnp.asarray(tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor.T) for tensor in tensors]
        )
    return layers


def jax_recurrent(tensors: list[jax.Array], xs: jax.Array) -> jax.Array:
    input_weight, hidden_weight, input_bias, hidden_bias = tensors
    size, sigmoid = len(hidden_weight), jax.nn.sigmoid

    def cell(state: tuple[jax.Array, jax.Array], x: jax.Array) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
        (hidden, memory), a, b = state, x * input_weight + input_bias, state[0] @ hidden_weight + hidden_bias
        if len(input_bias) == 4 * size:
            enter, forget, candidate, show = jnp.split(a + b, 4, 1)
            memory = sigmoid(forget) * memory + sigmoid(enter) * jnp.tanh(candidate)
            hidden = sigmoid(show) * jnp.tanh(memory)
        else:
            reset, update = jnp.split(sigmoid((a + b)[:, : 2 * size]), 2, 1)
            hidden = (1 - update) * jnp.tanh(a[:, 2 * size :] + reset * b[:, 2 * size :]) + update * hidden
        return (hidden, memory), hidden

    blank = jnp.zeros((xs.shape[1], size))
    return lax.scan(cell, (blank, blank), xs)[1]


def jax_forward(
    module: nn.Module, pools_by_reshape: bool, parameters: list[list[jax.Array]], x: jax.Array
) -> jax.Array:
    for layer, tensors in zip(module.children(), parameters, strict=False):
        if isinstance(layer, nn.Linear):
            x = x @ tensors[0] + tensors[1]
        elif isinstance(layer, nn.Conv2d):
            padding = [(int(pad), int(pad)) for pad in layer.padding]
            x = (
                lax.conv_general_dilated(
                    x, tensors[0], layer.stride, padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
                )
                + tensors[1]
            )
        elif isinstance(layer, nn.MaxPool2d) and pools_by_reshape:
            samples, rows, columns, channels = x.shape
            x = (
                x[:, : rows // 2 * 2, : columns // 2 * 2]
                .reshape(samples, rows // 2, 2, columns // 2, 2, channels)
                .max((2, 4))
            )
        elif isinstance(layer, nn.MaxPool2d):
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        elif isinstance(layer, nn.Flatten):
            x = x.reshape(len(x), -1)
        elif isinstance(layer, nn.RNNBase):
            x = jax_recurrent(tensors, x)
        else:
            x = getattr(jax.nn, type(layer).__name__.lower())(x)
    return x


def jax_loss(forward: Function, regresses: bool, parameters: Any, x: jax.Array, y: jax.Array) -> jax.Array:
    output = forward(parameters, x)
    return ((output - y) ** 2).mean() if regresses else -(jax.nn.log_softmax(output) * y).sum(1).mean()


def descend(loss: Function, parameters: Any, x: jax.Array, y: jax.Array) -> Any:
    return jax.tree.map(lambda value, slope: value - RATE * slope, parameters, jax.grad(loss)(parameters, x, y))


def descend_in_loop(loss: Function, parameters: Any, xs: jax.Array, ys: jax.Array) -> Any:
    return lax.scan(lambda parameters, batch: (descend(loss, parameters, *batch), None), parameters, (xs, ys))[0]


def update_call(update: Function, parameters: Any, *batch: jax.Array) -> Call:
    """Replaces the parameters by what `update` makes of them, in their own memory."""
    state = [jax.tree.map(lambda tensor: jnp.asarray(np.array(tensor)), parameters)]
    compiled = jax.jit(update, donate_argnums=0, keep_unused=True).lower(state[0], *batch).compile()

    def call() -> None:
        state[0] = compiled(state[0], *batch)
        state[0][0][0].block_until_ready()

    return call


def channels_last(x: torch.Tensor) -> jax.Array:
    return jnp.asarray((x.movedim(1, -1) if x.dim() == 4 else x).numpy())


def turns(x: jax.Array) -> jax.Array:
    """Inputs like `x` for a compiled loop. Each turn has its own, so that XLA can hoist nothing out of it."""
    count = 1024 if x.shape[-1] < 16 and x.ndim == 2 else 64
    count = 1 if x.ndim == 3 else max(1, min(count, 400_000 // x.size))
    return jnp.asarray(np.random.default_rng(0).random((count, *x.shape), np.float32))


def predict(prediction: Prediction, forward: Function, parameters: Any) -> Trial:
    xs = turns(channels_last(prediction.x))

    def call(function: Function) -> Call:
        compiled = jax.jit(function, keep_unused=True).lower(parameters, xs).compile()
        return lambda: compiled(parameters, xs).block_until_ready()

    loop = call(lambda parameters, xs: lax.map(partial(forward, parameters), xs))
    idle, samples = call(lambda _, xs: xs.ravel()[0]), len(xs) * prediction.network.samples(prediction.x)
    return Trial(prediction.cell, "JAX", partial(best_without_python, loop, idle, samples))


def train(network: Network, batch: int, loss: Function, parameters: Any, way: str) -> Iterator[Trial]:
    """A step is a call of its own.

    Inside a loop, even of one turn, XLA does not put the backward convolutions in its fast layout.
    """
    inputs, classes = network.inputs(batch), network.output_shape()[0]
    x, samples = channels_last(inputs), network.samples(inputs)
    targets = np.eye(classes, dtype=np.float32)[np.arange(batch) % classes]
    y = jnp.asarray(np.broadcast_to(targets, (*inputs.shape[: -len(network.shape)], classes)))
    idle = update_call(lambda parameters, x, y: parameters, parameters, x, y)
    step = update_call(partial(descend, loss), parameters, x, y)
    yield Trial(f"train {batch}", "JAX", partial(best_without_python, step, idle, samples), way)
    if x.ndim == 2:  # A step of dense layers can be much shorter than a call.
        xs = turns(x)
        ys = jnp.asarray(np.broadcast_to(y, (len(xs), *y.shape)))
        loop = update_call(partial(descend_in_loop, loss), parameters, xs, ys)
        yield Trial(f"train {batch}", "JAX", partial(best_without_python, loop, idle, len(xs) * samples), "loop")


def trials(network: Network, predictions: list[Prediction]) -> Iterator[Trial]:
    module, is_picture = predictions[0].module, len(network.shape) == 3
    parameters = jax_parameters(module)
    for by_reshape in [False, True][: 1 + is_picture]:
        forward = partial(jax_forward, module, by_reshape)
        if not agrees("JAX", jax.jit(forward)(parameters, channels_last(predictions[0].x)), predictions[0]):
            continue
        if not is_picture:  # On pictures, its prediction is far behind that of the runtimes.
            yield from (predict(prediction, forward, parameters) for prediction in predictions)
        loss = partial(jax_loss, partial(jax_forward, to_logits(module), by_reshape), network.regresses)
        for batch in network.training_batches():
            yield from train(network, batch, loss, parameters, "pools by reshape" * by_reshape)
