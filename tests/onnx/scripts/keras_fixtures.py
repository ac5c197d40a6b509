"""Exports the Keras models of ../fixtures. It needs tensorflow and tf2onnx. Run fixtures.py after it."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

FOLDER = Path(__file__).resolve().parents[1] / "fixtures"


def export(name: str, shape: tuple[int, ...], stack: list[keras.Layer]) -> None:
    model, random = keras.Sequential([keras.Input(shape, name="x"), *stack], name="model"), np.random.default_rng(1)
    for weight in model.weights:
        weight.assign(random.uniform(*((0.5, 1.5) if "variance" in weight.name else (-0.8, 0.8)), weight.shape))
    model(np.zeros((1, *shape), np.float32))
    model.export(FOLDER / f"{name}.onnx", format="onnx", verbose=False)


if __name__ == "__main__":
    picture = [
        layers.Rescaling(0.5, -0.25),
        layers.ZeroPadding2D(((0, 1), (0, 1))),
        layers.Conv2D(4, 3, strides=2, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.DepthwiseConv2D(3, padding="same"),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dense(5),
        layers.LayerNormalization(),
        layers.Dense(3, activation="softmax"),
    ]
    export("keras_picture", (12, 10, 3), picture)
    signal = [
        layers.Conv1D(4, 3, padding="causal", activation="swish"),
        layers.MaxPool1D(),
        layers.Conv1D(4, 3, activation="elu"),
        layers.AveragePooling1D(3, 2, padding="same"),
        layers.Dense(5),
        layers.GlobalMaxPooling1D(),
        layers.Dense(2, activation="hard_sigmoid"),
    ]
    export("keras_signal", (14, 3), signal)
    export("keras_lstm", (5, 3), [layers.LSTM(4), layers.Dense(2)])
    loops = [
        layers.GRU(4, return_sequences=True),
        layers.SimpleRNN(3, return_sequences=True),
        layers.GRU(2, reset_after=False, return_sequences=True),
        layers.LSTM(3, activation="relu"),
    ]
    export("keras_loops", (5, 3), loops)
