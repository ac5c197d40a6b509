"""Measures ResNet-18, DDPG and deep stacks in a user's crate, beside PyTorch. See docs/performance.md.

    pip install torch timm safetensors
    python benches/graphs/run.py [resnet] [ddpg] [depth]

`resnet` downloads timm's `resnet18.a1_in1k` from huggingface.co.
"""

import os
import resource
import shutil
import subprocess
import sys
import timeit
from pathlib import Path

HERE = Path(__file__).resolve().parent
CRATE = HERE.parents[1] / "target" / "graphs"
MANIFEST = """[package]
name = "graphs"
edition = "2024"

[dependencies]
shapewise = { path = "../..", default-features = false, features = ["threads"] }
fearless_simd = "1"

[workspace]
"""
STACK = """use shapewise::prelude::*;
network! { struct Net: Shape1<16> -> Shape1<16> { LAYERS } }
fn main() {
    let (mut model, x) = (Net::init(1), Tensor1::filled(0.5));
    Trainer::new(Mse, Adam::new(1e-3)).fit(&mut model, &[(x, x)]).unwrap();
    println!("{}", model.predict(&x));
}
"""


def build(name: str, source: str) -> float:
    """The CPU seconds that a program takes to build in release, without its dependencies."""
    (CRATE / "src" / "bin" / f"{name}.rs").write_text(source)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["cargo", "build", "--release", "--quiet", f"--bin={name}"], cwd=CRATE, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(*command: str | Path) -> tuple[str, float]:
    """What a program prints, and its peak memory in GB."""
    process = subprocess.Popen(command, cwd=CRATE, stdout=subprocess.PIPE, text=True)
    assert process.stdout is not None
    text = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return text, usage.ru_maxrss * 1024 / 1e9


def in_pytorch(*job: str) -> tuple[str, float]:
    """PyTorch runs in a process of its own. A child's peak memory would include its parent's."""
    return run(sys.executable, Path(__file__).resolve(), "pytorch", *job)


def resnet_in_pytorch(job: str) -> None:
    import timm
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import save_file

    model, x = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), torch.randn(1, 3, 224, 224)
    if job == "predict":
        shutil.copyfile(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"), "data/resnet18.safetensors")
        save_file({"x": x, "y": model(x)}, "data/resnet18.sample.safetensors")
        return
    model.train(job == "all").requires_grad_(job == "all").fc.requires_grad_(True)
    optimizer, inputs = torch.optim.Adam(model.parameters()), x.repeat(32, 1, 1, 1)
    for _ in range(0 if job == "nothing" else 2):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), torch.full([32], 7)).backward()
        optimizer.step()


def resnet() -> None:
    in_pytorch("resnet", "predict")
    program, source = CRATE / "target" / "release" / "resnet18", (HERE / "resnet18.rs").read_text()
    build("resnet18", source.replace("model.predict", "model.prepare().predict"))
    print(f"prepared, ResNet-18's largest difference from PyTorch is {run(program, 'predict')[0].strip()}")
    print(f"ResNet-18 builds in {build('resnet18', source):.1f} CPU s")
    print(f"its largest difference from PyTorch is {run(program, 'predict')[0].strip()}")
    for job in ["head", "all"]:
        print(f"training {job} on batches of 32: {run(program, job)[1]:.2f} GB, PyTorch {in_pytorch('resnet', job)[1]:.2f}")
    print(f"PyTorch with the model loaded: {in_pytorch('resnet', 'nothing')[1]:.2f} GB")


def ddpg_in_pytorch(width: int) -> None:
    import torch
    from torch import nn

    def stack(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)]

    torch.set_num_threads(1)
    actor, critic = nn.Sequential(*stack(17, 6), nn.Tanh()), nn.Sequential(*stack(23, 1)).requires_grad_(False)
    optimizer, states = torch.optim.Adam(actor.parameters(), lr=1e-7, fused=True), torch.randn(256, 17)

    def update() -> None:
        optimizer.zero_grad()
        (-critic(torch.cat([states, actor(states)], 1)).mean()).backward()
        optimizer.step()

    print(min(timeit.repeat(update, number=5, repeat=100)) / 5 * 1e6)


def ddpg() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    for width in [64, 256]:
        build("ddpg", f"{(HERE / 'ddpg.rs').read_text()}\nconst WIDTH: usize = {width};\n")
        update, manual, trainer = map(float, run(CRATE / "target" / "release" / "ddpg")[0].split())
        theirs = float(in_pytorch("ddpg", str(width))[0])
        print(f"DDPG, {width} wide: {update:.0f} µs, PyTorch {theirs:.0f}, {theirs / update:.2f} times as fast")
        print(f"a manual step on a batch takes {manual / trainer:.2f} times the trainer's {trainer:.0f} µs")
    del os.environ["RAYON_NUM_THREADS"]


def depth() -> None:
    for pairs in [25, 100, 400]:
        seconds = build("stack", STACK.replace("LAYERS", "Dense<16, 16>, Relu, " * pairs))
        print(f"{pairs} times `Dense<16, 16>, Relu` build in {seconds:.1f} CPU s")


def main(arguments: list[str]) -> None:
    match arguments:
        case ["pytorch", "resnet", job]:
            return resnet_in_pytorch(job)
        case ["pytorch", "ddpg", width]:
            return ddpg_in_pytorch(int(width))
    for folder in ["src/bin", "data"]:
        (CRATE / folder).mkdir(parents=True, exist_ok=True)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(HERE.parents[1] / "Cargo.lock", CRATE)
    shutil.copy(HERE / "../support/timing.rs", CRATE / "src")
    build("dependencies", "fn main() {}\n")
    jobs = {"resnet": resnet, "ddpg": ddpg, "depth": depth}
    for name in arguments or jobs:
        jobs[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
