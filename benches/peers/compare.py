"""Times shapewise and its peers in one run, on one core, and prints a table. See docs/performance.md."""

import argparse
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections import deque
from dataclasses import replace
from pathlib import Path

# These must be set before the libraries load.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "NPROC", "PJRT_NPROC", "ORT_DISABLE_TELEMETRY"], "1")
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512 intra_op_parallelism_threads=1"
)
# OpenVINO reports each import of itself, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
warnings.filterwarnings("ignore")

import networks
import ours
import pytorch
import rtneural
import runtimes
import xla
from networks import Network, Prediction
from random_networks import random_network
from timing import Trial, note

SUITES = {
    "named": networks.NAMED,
    "recurrent": networks.RECURRENT,
    "mobile": [networks.mobilenet(), networks.resnet8()],
    "resnet18": [networks.resnet18()],
    "wavenet": [networks.wavenet("nam", gated=False), networks.wavenet("wavenet", gated=True)],
    "unet": [networks.small_unet(), networks.deep_unet()],
    "transformer": [networks.transformer()],
}
RANDOM = ["random", "further"]

Prepared = tuple[Network, list[Prediction], list[Trial]]


def choose(names: list[str], seeds: range) -> list[Network]:
    known = SUITES | {
        network.name: [network] for suite in SUITES.values() for network in suite if network.name not in SUITES
    }
    chosen: list[Network] = []
    for name in names or SUITES:
        if name not in [*known, *RANDOM]:
            sys.exit(f"There is no suite or network `{name}`. Choose from: {', '.join([*known, *RANDOM])}.")
        chosen += [random_network(seed, name == "further") for seed in seeds] if name in RANDOM else known[name]
    return list({network.name: network for network in chosen}.values())


def prepare(network: Network) -> Prepared:
    """Everything that needs neither a finished build nor a quiet machine."""
    predictions = network.predictions()
    ours.write_data(network, predictions)
    trials = [*pytorch.trials(network), *(trial for it in predictions for trial in runtimes.trials(it))]
    if any(network.name == it.name for it in networks.NAMED + networks.RECURRENT):
        trials += xla.trials(network, predictions)
    return network, predictions, trials


def prepare_during(builds: list[subprocess.Popen[bytes]], waiting: deque[Network]) -> deque[Prepared]:
    """Takes networks from `waiting` until the builds end."""
    ready = deque[Prepared]()
    while waiting and any(build.poll() is None for build in builds):
        ready.append(prepare(waiting.popleft()))
    failed = [build for build in builds if build.wait()]
    if failed:
        sys.exit(f"This build failed: {failed[0].args!r}")
    return ready


def compare(network: Network, trials: list[Trial], limit: float, verbose: bool) -> list[tuple[str, float]]:
    """Prints a row for each cell, and returns the cells with their ratios."""
    ratios, results = [], ours.run(network.name)
    for cell, (our_time, work) in results.items():
        if cell.endswith(" unprepared"):
            continue
        unprepared = results.get(f"{cell} unprepared")
        start = f"| {network.name} | {cell} | {figure(unprepared[0]) if unprepared else ''} | {figure(our_time)} |"
        times = sorted((trial.measure(), trial.peer, trial.way) for trial in trials if trial.cell == cell)
        if verbose:
            note(
                f"{network.name}, {cell}: "
                + "; ".join(f"{peer} {way}".strip() + f" {it:.4g}" for it, peer, way in times)
            )
        if not times or times[0][0] == float("inf"):
            print(f"{start} | None ran | | |", flush=True)
            continue
        their_time, peer, _ = times[0]
        ratio, share = their_time / our_time, work * (3 if cell.startswith("train") else 1) / our_time / limit
        print(f"{start} {figure(their_time)} | {peer} | {ratio:.2f} | {share:.0%} |", flush=True)
        ratios.append((f"{network.name}, {cell}", ratio))
    return ratios


def figure(microseconds: float) -> str:
    return f"{microseconds:,.0f}" if microseconds >= 1000 else f"{microseconds:.4g}"


def summarise(ratios: dict[str, float]) -> None:
    print()
    for title, trains in [("Prediction", False), ("Training", True)]:
        group = {cell: ratio for cell, ratio in ratios.items() if (", train " in cell) == trains}
        if group:
            mean, lowest = statistics.geometric_mean(group.values()), min(group, key=group.__getitem__)
            print(f"{title}: geometric mean {mean:.2f}x of {len(group)} cells; lowest {group[lowest]:.2f}x ({lowest})")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    suites = f"{', '.join([*SUITES, *RANDOM])}, or one network's name; by default, all but the random ones"
    parser.add_argument("suites", nargs="*", help=suites)
    parser.add_argument("--rtneural", type=Path, metavar="FOLDER", help="a checkout of RTNeural, with its submodules")
    parser.add_argument("--first-seed", type=int, default=0, help="of the random networks")
    parser.add_argument("--count", type=int, default=32, help="of the random networks")
    parser.add_argument("--only-prepared", action="store_true", help="leave out training and unprepared models")
    parser.add_argument("--verbose", action="store_true", help="give every peer's time, on standard error")
    arguments = parser.parse_args()
    if arguments.rtneural and not (arguments.rtneural / "RTNeural" / "RTNeural.h").is_file():
        parser.error(f"{arguments.rtneural} is not a checkout of RTNeural: it has no RTNeural/RTNeural.h")
    return arguments


def main() -> None:
    arguments, start = parse_arguments(), time.perf_counter()
    chosen = choose(arguments.suites, range(arguments.first_seed, arguments.first_seed + arguments.count))
    if arguments.only_prepared:
        chosen = [replace(network, trains=False, times_unprepared=False) for network in chosen]
    ours.write(chosen)
    builds = [ours.start_build(["limit", *(network.name for network in chosen)])]
    for_rtneural = list(filter(rtneural.supports, chosen))
    if for_rtneural and arguments.rtneural:
        builds += rtneural.start_builds(arguments.rtneural, for_rtneural)
    # The builds keep every core. Each thread and program that starts from here on has this one.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    waiting = deque(chosen)
    ready = prepare_during(builds, waiting)
    note(f"Built in {time.perf_counter() - start:.0f} s.")

    limit, ratios = ours.run("limit")[""][0], dict[str, float]()
    share = f"Of the FMA limit of {limit / 500:.0f} GFLOP/s"
    print(f"| Network | Cell | Unprepared, µs | Ours, µs | Best peer, µs | Peer | Ratio | {share} |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    while ready or waiting:
        network, predictions, trials = ready.popleft() if ready else prepare(waiting.popleft())
        if arguments.rtneural and network in for_rtneural:
            trials += [trial for it in predictions for trial in rtneural.trials(it)]
        ratios.update(compare(network, trials, limit, arguments.verbose))
    summarise(ratios)
    if for_rtneural and not arguments.rtneural:
        names = ", ".join(network.name for network in for_rtneural)
        print(f"RTNeural was NOT run, and may be the fastest peer for {names}. Give its folder with --rtneural.")


if __name__ == "__main__":
    main()
