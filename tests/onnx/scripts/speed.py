"""Builds each model that imports in release, prepares it, and checks and times it against ONNX Runtime on one thread.

    speed.py MODEL_OR_FOLDER... [--build-only]

Options come from an `index.tsv`, as for compare.py. A sample is timed as one prediction, and a stream as the graph's
whole sequence. ONNX Runtime's time has that of a call from Python taken off. A build time is that of the model's own
program with the library already built, and is remembered for as long as Cargo does not build it again.
"""

import argparse
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from compare import TOLERANCE
from harness import WORK, Arrays, Program, Reference, Refused, models, program_name, session

import onnx

MEAN_SPEEDUP, LEAST_SPEEDUP, ROUNDS, STEPS = 1.5, 1.0, 3, 256


def runtime_seconds(runtime: onnxruntime.InferenceSession, inputs: Arrays) -> float:
    """The best of five rounds, with inputs and outputs bound beforehand."""
    binding, names = runtime.io_binding(), [port.name for port in runtime.get_outputs()]
    values = [
        onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in [*inputs.values(), *runtime.run(names, inputs)]
    ]
    for name, value in zip([*inputs, *names], values, strict=True):
        (binding.bind_ortvalue_input if name in inputs else binding.bind_ortvalue_output)(name, value)
    rounds = []
    for _ in range(5):
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < 0.04:
            more = calls // 4 + 1
            for _ in range(more):
                runtime.run_with_iobinding(binding)
            calls += more
        rounds.append((time.perf_counter() - start) / calls)
    return min(rounds)


@cache
def call_seconds() -> float:
    """What a call from Python costs when the graph does nothing."""
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "nothing", [x], [y])
    model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 16)])
    return runtime_seconds(session(model), {"x": np.zeros(1, np.float32)})


def build_seconds(program: Program) -> float:
    binary, record = WORK / "target" / "release" / program.name, program.folder / "seconds"
    before = binary.stat().st_mtime if binary.exists() else None
    seconds = program.build(release=True)
    if binary.stat().st_mtime != before or not record.exists():
        record.write_text(str(seconds))
    return float(record.read_text())


def times(program: Program, reference: Reference) -> tuple[float, float]:
    """Ours and ONNX Runtime's, for the same work. The two take turns."""
    inputs, network = reference.draw(0, batch=1, steps=STEPS), reference.network
    samples = network.samples(inputs)
    mode = "time-stream" if samples.shape[1] > 1 else "time"
    rounds = [
        (float(program.call(network, mode, samples[:1])), runtime_seconds(reference.session, inputs))
        for _ in range(ROUNDS)
    ]
    ours, theirs = np.min(rounds, axis=0)
    return len(samples) * ours, theirs - call_seconds()


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--build-only", action="store_true")
    arguments, built = parser.parse_args(), []
    for path, options in models(arguments.paths):
        program = Program(program_name(path))
        try:
            reference = Reference(path, program.add(path, options), options)
        except Refused:
            continue
        built.append((path, program, reference, build_seconds(program)))
    if arguments.build_only:
        return bool(built)
    print("| Model | Time, µs | ONNX Runtime, µs | Speed-up | Difference | Build, s |\n|---|--:|--:|--:|--:|--:|")
    speedups, differences = [], []
    for path, program, reference, seconds in built:
        ours, theirs = times(program, reference)
        speedups.append(theirs / ours)
        inputs = reference.draw(0)
        differences.append(program.difference(reference.network, inputs, reference.run(inputs)))
        figures = f"{ours * 1e6:,.2f} | {theirs * 1e6:,.2f} | {theirs / ours:.2f} | {differences[-1]:.0e} | {seconds:.0f}"
        print(f"| `{path.name}` | {figures} |", flush=True)
    mean, longest = float(np.exp(np.mean(np.log(speedups)))), max(seconds for *_, seconds in built)
    print(f"Geometric mean {mean:.2f}, least {min(speedups):.2f}; the longest build took {longest:.0f} s.")
    print(f"A call from Python, which was taken off, costs {call_seconds() * 1e6:.1f} µs.")
    return mean >= MEAN_SPEEDUP and min(speedups) >= LEAST_SPEEDUP and all(it <= TOLERANCE for it in differences)


if __name__ == "__main__":
    sys.exit(not main())
