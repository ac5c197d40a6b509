"""Checks that all-MiniLM-L6-v2, written by hand in a user's crate, gives PyTorch's embeddings. See docs/attention.md.

    pip install torch transformers safetensors
    python benches/minilm/run.py

It downloads `sentence-transformers/all-MiniLM-L6-v2` from huggingface.co, and fails if a number is off by over 1e-4.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
SENTENCES = {
    "short": "The shapes are checked while compiling.",
    "long": (
        "A network is declared once, with the shape of its input and of its output, and each layer is told what the "
        "layer before it gives. If two sizes disagree, the compiler names both, says which layer is at fault, and "
        "suggests the spelling that would fit, so the mistake never reaches a microcontroller in the field."
    ),
}

HERE = Path(__file__).resolve().parent
CRATE = HERE.parents[1] / "target" / "minilm"
MANIFEST = """[package]
name = "minilm"
edition = "2024"

[dependencies]
shapewise = { path = "../..", default-features = false, features = ["std"] }

[workspace]
"""


def record() -> dict[str, int]:
    """Saves the published weights, and what PyTorch gives for each sentence. Returns how many tokens each has."""
    shutil.copyfile(hf_hub_download(MODEL, "model.safetensors"), CRATE / "data" / "model.safetensors")
    tokenizer, model, lengths = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval(), {}
    for name, sentence in SENTENCES.items():
        tokens = tokenizer(sentence, return_tensors="pt", return_token_type_ids=True)
        with torch.no_grad():
            vectors = model(**tokens).last_hidden_state[0]
        sample = {
            "text": tokens["input_ids"].float(),
            "types": tokens["token_type_ids"].float(),
            "vectors": vectors,
            "embedding": torch.nn.functional.normalize(vectors.mean(0), dim=0),
        }
        save_file(sample, CRATE / "data" / f"{name}.safetensors")
        lengths[name] = len(vectors)
    return lengths


def main() -> None:
    for folder in ["src", "data"]:
        (CRATE / folder).mkdir(parents=True, exist_ok=True)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(HERE.parents[1] / "Cargo.lock", CRATE)
    lengths = record()
    constants = "".join(f"const {name.upper()}: usize = {steps};\n" for name, steps in lengths.items())
    (CRATE / "src" / "main.rs").write_text(f"{(HERE / 'minilm.rs').read_text()}\n{constants}")

    command = ["cargo", "run", "--release", "--quiet", "--bin=minilm"]
    differences = [float(line) for line in subprocess.check_output(command, cwd=CRATE, text=True).split()]
    for steps, vectors, embedding in zip(lengths.values(), differences[::2], differences[1::2], strict=True):
        print(f"{steps} tokens: their vectors are within {vectors:.1e} of PyTorch's, and the embedding {embedding:.1e}")
    if not all(difference <= TOLERANCE for difference in differences):
        sys.exit(f"a difference is above {TOLERANCE}")


if __name__ == "__main__":
    main()
