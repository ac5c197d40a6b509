"""Times shapewise and its peers in one run, on one core, and prints a table. See docs/performance.md."""

import argparse
import os
import statistics
import warnings
from collections.abc import Iterator

# These must be set before the libraries load.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "NPROC", "PJRT_NPROC", "ORT_DISABLE_TELEMETRY"], "1")
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512 intra_op_parallelism_threads=1"
)
warnings.filterwarnings("ignore")

import networks
import ours
import peers
from networks import Network


def suite(name: str, seeds: range) -> list[Network]:
    if name in ("random", "further"):
        return [networks.random_network(seed, name == "further") for seed in seeds]
    return {
        "named": networks.NAMED,
        "recurrent": networks.RECURRENT,
        "mobile": [networks.mobilenet(), networks.resnet8()],
        "unet": [networks.small_unet(), networks.deep_unet()],
        "transformer": [networks.transformer()],
    }[name]


def time_peers(network: Network) -> Iterator[peers.Timing]:
    is_named = network in networks.NAMED + networks.RECURRENT
    yield from peers.pytorch(network, every_way=is_named)
    yield from peers.onnx_runtime(network) if not network.recurrent else []
    yield from peers.xla(network) if is_named else []


def compare(chosen: list[Network], limit: float) -> None:
    print(
        "\n| Network | Cell | Ours, µs | Best peer, µs | Peer | Ratio | Of the FMA limit |\n|---|---|--:|--:|---|--:|--:|"
    )
    ratios: dict[str, list[float]] = {"all": []}
    for network in chosen:
        theirs = list(time_peers(network))
        for cell, (time, work) in ours.run(network.name).items():
            their_time, peer = min((time, peer) for their_cell, peer, time in theirs if their_cell == cell)
            share = work * (3 if cell.startswith("train") else 1) / time / limit
            print(
                f"| {network.name} | {cell} | {time:.4g} | {their_time:.4g} | {peer} | {their_time / time:.2f} | {share:.0%} |",
                flush=True,
            )
            for group in ("all", cell.split()[0]):
                ratios.setdefault(group, []).append(their_time / time)
    print()
    for group, values in ratios.items():
        print(
            f"{group}: geometric mean {statistics.geometric_mean(values):.2f}x, lowest {min(values):.2f}x, of {len(values)} cells"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["named", "recurrent", "mobile", "unet", "transformer", "random", "further"]
    parser.add_argument("suites", nargs="*", choices=names)
    parser.add_argument("--first-seed", type=int, default=0, help="of the random networks")
    parser.add_argument("--count", type=int, default=32, help="of the random networks")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    suites = [suite(name, seeds) for name in arguments.suites or ["named", "recurrent"]]
    everything = [network for chosen in suites for network in chosen]
    ours.write(everything)
    ours.build(["limit", *(network.name for network in everything)])
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    limit = ours.run("limit")[""][0]
    print(f"FMA limit: {limit / 500:.0f} GFLOP/s")
    for chosen in suites:
        compare(chosen, limit)


if __name__ == "__main__":
    main()
