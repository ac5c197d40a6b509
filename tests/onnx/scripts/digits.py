"""Scores two published models that read digits, and compares their outputs with ONNX Runtime's.

    digits.py MODELS MNIST

MODELS holds onnx_zoo/mnist-8.onnx and burn/mnist.onnx. MNIST holds the two t10k files, unpacked.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from harness import Program, session

# The mean and deviation of each model's input, and how many test digits it reads in ONNX Runtime.
MODELS = {"onnx_zoo/mnist-8.onnx": (0.0, 1.0, 9890), "burn/mnist.onnx": (0.1307, 0.3081, 9916)}
TOLERANCE = 1e-4


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("mnist", type=Path)
    arguments = parser.parse_args()
    pixels = np.fromfile(arguments.mnist / "t10k-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 1, 28, 28)
    labels = np.fromfile(arguments.mnist / "t10k-labels-idx1-ubyte", np.uint8, offset=8)
    inputs = {name: (pixels / 255 - mean) / deviation for name, (mean, deviation, _) in MODELS.items()}

    program = Program("digits")
    networks = {name: program.add(arguments.models / name) for name in inputs}
    program.build()
    passes = True
    for name, network in networks.items():
        x, runtime = inputs[name].astype(np.float32), session(arguments.models / name)
        expected = np.concatenate([runtime.run(None, {runtime.get_inputs()[0].name: one})[0] for one in x])
        y = program.predict(network, x.reshape(len(x), 1, -1))[:, 0]
        difference = np.abs(y - expected).max()
        print(f"{name}: differs by at most {difference:.1e} over {len(x)} inputs")
        passes &= bool(difference <= TOLERANCE)
        score = int((y.argmax(axis=1) == labels).sum())
        print(f"  reads {score} digits; {MODELS[name][2]} are expected")
        passes &= score == MODELS[name][2]
    return passes


if __name__ == "__main__":
    sys.exit(not main())
