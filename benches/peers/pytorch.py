"""PyTorch as a peer for training. Its prediction is behind that of the runtimes."""

import math
import multiprocessing
from collections.abc import Callable, Iterator
from functools import partial

import torch
from networks import Network
from timing import RATE, Call, Trial, best_without_python, note
from torch import nn

torch.set_num_threads(1)


def to_logits(module: nn.Sequential) -> nn.Sequential:
    return nn.Sequential(*list(module)[:-1]) if isinstance(module[-1], nn.Softmax) else module


def step_call(model: nn.Module, loss: Callable[..., torch.Tensor], x: torch.Tensor, y: torch.Tensor) -> Call:
    """A step of SGD with less Python in it than `torch.optim` has."""
    parameters = list(model.parameters())
    values = [parameter.data for parameter in parameters]
    return lambda: torch._foreach_add_(values, torch.autograd.grad(loss(model(x), y), parameters), alpha=-RATE)


def idle_call(model: nn.Module) -> Call:
    """Python calls each layer, so this is a step through as many layers, on one number."""
    count = sum(not list(layer.children()) for layer in model.modules())
    chain = nn.Sequential(nn.Linear(1, 1), *(nn.ReLU() for _ in range(count - 1)))
    return step_call(chain, torch.add, torch.ones(1, 1), torch.ones(1, 1))


def time_step(network: Network, batch: int, channels_last: bool, onednn: bool) -> float:
    model, x, output = to_logits(network.module()), network.inputs(batch), network.output_shape()
    lead = x.shape[: -len(network.shape)]
    y = torch.rand(*lead, *output) if network.regresses else torch.arange(batch) % output[0]
    if channels_last:
        layout = torch.channels_last
        model, x = model.to(memory_format=layout), x.to(memory_format=layout)  # type: ignore[call-overload]
        y = y.to(memory_format=layout) if y.dim() == 4 else y
    loss = nn.functional.mse_loss if network.regresses else nn.functional.cross_entropy
    with torch.backends.mkldnn.flags(enabled=onednn):
        return best_without_python(step_call(model, loss, x, y), idle_call(model), network.samples(x))


def apart(measure: Callable[[], float]) -> float:
    """Measures in a process of its own. Infinity if that crashes, as PyTorch does on a few strided convolutions."""
    context = multiprocessing.get_context("fork")
    result = context.Value("d", math.inf)
    child = context.Process(target=lambda: setattr(result, "value", measure()))
    child.start()
    child.join()
    if child.exitcode == 1:
        raise RuntimeError("PyTorch raised the exception above")
    if child.exitcode:
        note("PyTorch crashed in one of its ways, which is left out of the next row.")
    return float(result.value)


def trials(network: Network) -> Iterator[Trial]:
    for batch in network.training_batches():
        ways = {"": (False, True)}
        if len(network.shape) == 3:
            ways["channels last"] = (True, True)
        if len(network.shape) > 1 and batch == 1:
            ways["without oneDNN"] = (False, False)
        for way, settings in ways.items():
            yield Trial(f"train {batch}", "PyTorch", partial(apart, partial(time_step, network, batch, *settings)), way)
