"""Building and exporting PyTorch networks."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


class Apply(nn.Module):
    """A function as a layer."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class Residual(nn.Module):
    def __init__(self, block: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.block, self.shortcut = block, shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.block(x) + self.shortcut(x)


class Recurrent(nn.Module):
    """Returns the `sequence` of a recurrent layer, its `last` step, or the final `state`."""

    def __init__(self, layer: nn.RNNBase, returns: str) -> None:
        super().__init__()
        self.layer, self.returns = layer, returns

    def forward(self, x: Tensor) -> Tensor:
        y, state = self.layer(x)
        if self.returns == "state":
            return (state[0] if isinstance(state, tuple) else state)[-1]
        if self.returns == "last":
            return y[:, -1] if self.layer.batch_first else y[-1]
        return y


def unsettle(network: nn.Module) -> nn.Module:
    """Draws what starts as ones and zeros, and widens the weights so that the input still matters at the end."""
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.LayerNorm):
                for name, tensor in layer.state_dict().items():
                    if tensor.is_floating_point():
                        tensor.uniform_(*((0.5, 1.5) if name in ("weight", "running_var") else (-0.5, 0.5)))
            elif isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
                layer.weight *= 2
    return network.eval()


def export(network: nn.Module, x: Tensor, path: Path, opset: int | None, dynamic: dict[int, str]) -> None:
    """With an opset it uses the older exporter, and without one the default exporter."""
    if opset:
        axes = {"x": dynamic}
        torch.onnx.export(
            network,
            (x,),
            path,
            input_names=["x"],
            output_names=["y"],
            dynamo=False,
            opset_version=opset,
            dynamic_axes=axes,
        )
    else:
        shapes = (dynamic,) if dynamic else None
        torch.onnx.export(
            network, (x,), path, input_names=["x"], output_names=["y"], dynamic_shapes=shapes, verbose=False
        )
