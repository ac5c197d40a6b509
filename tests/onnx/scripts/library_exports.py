"""Exports models from stable-baselines3 and from scikit-learn, for compare.py to check.

library_exports.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import skl2onnx
import stable_baselines3 as sb3
import torch
from pytorch_exports import Wired, export
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler


def from_reinforcement_learning(folder: Path) -> None:
    """As the manual of stable-baselines3 exports them."""
    # The default exporter cannot trace the checks of a distribution's arguments.
    torch.distributions.Distribution.set_default_validate_args(False)
    agents: dict[str, Any] = {
        "ppo": sb3.PPO("MlpPolicy", gymnasium.make("Pendulum-v1")).policy,
        "sac": sb3.SAC("MlpPolicy", gymnasium.make("Pendulum-v1"), buffer_size=10).policy.actor,
        "ppo_discrete": sb3.PPO("MlpPolicy", gymnasium.make("CartPole-v1")).policy,
        "dqn": sb3.DQN("MlpPolicy", gymnasium.make("CartPole-v1"), buffer_size=10).policy.q_net,
    }
    for name, agent in agents.items():
        wiring = (lambda net, x: net.policy(x)) if name == "dqn" else (lambda net, x: net.policy(x, deterministic=True))
        x = torch.randn(1, *agent.observation_space.shape)
        export(Wired(wiring, policy=agent).eval(), [x], [{}], folder / f"sb3_{name}")


def from_scikit_learn(folder: Path) -> list[str]:
    """Returns the rows of the index: a classifier's last node makes a map of its probabilities."""
    random = np.random.default_rng(1)
    x, labels = random.normal(size=(60, 4)).astype(np.float32), random.integers(3, size=60)
    models = {
        "regressor": (make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(5,), max_iter=5)), x[:, 0]),
        "classifier": (make_pipeline(MinMaxScaler(), MLPClassifier((5, 4), "tanh", max_iter=5)), labels),
        "binary": (MLPClassifier((5,), max_iter=5), labels % 2),
        "logistic": (make_pipeline(StandardScaler(), LogisticRegression()), labels),
        "logistic_binary": (LogisticRegression(), labels % 2),
        "ridge": (Ridge(), x[:, :2]),
    }
    rows = []
    for name, (model, targets) in models.items():
        graph = skl2onnx.to_onnx(model.fit(x, targets), x[:1])
        (folder / f"sklearn_{name}.onnx").write_bytes(graph.SerializeToString())
        rows += [f"sklearn_{name}.onnx\t--output {it.input[0]}" for it in graph.graph.node if it.op_type == "ZipMap"]
    return rows


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(1)
    (folder / "index.tsv").write_text("".join(f"{row}\n" for row in from_scikit_learn(folder)))
    from_reinforcement_learning(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
