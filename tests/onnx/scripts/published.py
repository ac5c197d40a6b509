"""Checks three published models against ONNX Runtime, and scores the two that read digits.

    published.py MODELS MNIST            results
    published.py MODELS MNIST --speed    also one prediction's time, in a release build on one thread

MODELS holds onnx_zoo/mnist-8.onnx, burn/mnist.onnx and burn/sine.onnx. MNIST holds the two t10k files, unpacked.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from harness import WORK, Network, Program, session
from onnxruntime import OrtValue

import onnx

# The mean and deviation of each model's input, and how many test digits it reads in ONNX Runtime.
DIGIT_MODELS = {"onnx_zoo/mnist-8.onnx": (0.0, 1.0, 9890), "burn/mnist.onnx": (0.1307, 0.3081, 9916)}
TOLERANCE, SPEEDUP = 1e-4, 1.2


def runtime_seconds(model: Path, x: np.ndarray) -> float:
    """The best of five rounds, with input and output bound beforehand."""
    runtime = session(model)
    binding = runtime.io_binding()
    y = runtime.run(None, {runtime.get_inputs()[0].name: x})[0]
    binding.bind_ortvalue_input(runtime.get_inputs()[0].name, OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output(runtime.get_outputs()[0].name, OrtValue.ortvalue_from_numpy(y))
    rounds = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(500):
            runtime.run_with_iobinding(binding)
        rounds.append((time.perf_counter() - start) / 500)
    return min(rounds)


def call_seconds() -> float:
    """What a call from Python costs when the graph does nothing."""
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "nothing", [x], [y])
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 16)])
    onnx.save(model, WORK / "nothing.onnx")
    return runtime_seconds(WORK / "nothing.onnx", np.zeros(1, np.float32))


def is_fast(program: Program, network: Network, model: Path, digits: np.ndarray) -> bool:
    rounds = [(float(program.call(network, "time", digits[:500])), runtime_seconds(model, digits[0])) for _ in range(5)]
    (ours, theirs), overhead = np.min(rounds, axis=0), call_seconds()
    ratio = (theirs - overhead) / ours
    print(f"  {ours * 1e6:.1f} µs; ONNX Runtime {(theirs - overhead) * 1e6:.1f} µs", end=" ")
    print(f"after taking off {overhead * 1e6:.1f} µs for the call; {ratio:.2f} times as fast")
    return bool(ratio >= SPEEDUP)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    pixels = np.fromfile(arguments.mnist / "t10k-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 1, 28, 28)
    labels = np.fromfile(arguments.mnist / "t10k-labels-idx1-ubyte", np.uint8, offset=8)
    inputs = {name: (pixels / 255 - mean) / deviation for name, (mean, deviation, _) in DIGIT_MODELS.items()}
    inputs["burn/sine.onnx"] = np.linspace(0, 2 * np.pi, 1000).reshape(-1, 1, 1)

    program = Program("published")
    networks = {name: program.add(arguments.models / name) for name in inputs}
    program.build(release=arguments.speed)
    passes = True
    for name, network in networks.items():
        x, runtime = inputs[name].astype(np.float32), session(arguments.models / name)
        expected = np.concatenate([runtime.run(None, {runtime.get_inputs()[0].name: one})[0] for one in x])
        y = program.predict(network, x.reshape(len(x), 1, -1))[:, 0]
        difference = np.abs(y - expected).max()
        print(f"{name}: differs by at most {difference:.1e} over {len(x)} inputs")
        passes &= bool(difference <= TOLERANCE)
        if name in DIGIT_MODELS:
            score = int((y.argmax(axis=1) == labels).sum())
            print(f"  reads {score} digits; {DIGIT_MODELS[name][2]} are expected")
            passes &= score == DIGIT_MODELS[name][2]
            if arguments.speed:
                passes &= is_fast(program, network, arguments.models / name, x)
    return passes


if __name__ == "__main__":
    sys.exit(not main())
