"""What the peers share: the clock, and the check of an output. Times are microseconds a sample, or a time step."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from networks import Prediction

RATE = 1e-4
"""Small, so that a repeated batch is never fitted down to subnormal gradients."""

Call = Callable[[], Any]


@dataclass(frozen=True)
class Trial:
    """One way in which a peer fills a cell, such as `train 64`. It is compiled and checked, but not yet timed."""

    cell: str
    peer: str
    measure: Callable[[], float]
    way: str = ""


def best(call: Call, samples: int, seconds: float = 0.25) -> float:
    """The fastest of many bursts of about a millisecond."""

    def burst(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    burst(2)
    count, times, end = max(1, int(1e-3 / burst(1))), list[float](), time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        times.append(burst(count))
    return min(times) / samples * 1e6


def best_without_python(call: Call, idle: Call, samples: int) -> float:
    """`best`, less the time of `idle`, which is the same call with next to nothing to do.

    A fifth of the time is always left, because a smaller difference is mostly the noise of the two.
    """
    whole = best(call, samples)
    return max(whole - best(idle, samples, 0.05), whole / 5)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def agrees(peer: str, output: Any, prediction: Prediction) -> bool:
    """Whether a peer gives PyTorch's output, within the bound that ours is held to."""
    is_close = np.allclose(np.reshape(output, prediction.y.shape), prediction.y.numpy(), atol=1e-4, rtol=1e-4)
    if not is_close:
        note(f"{peer} is LEFT OUT of {prediction.network.name}, {prediction.cell}: its output is not PyTorch's.")
    return is_close
