"""Exports models of many kinds from Keras 3, by `export` and by tf2onnx, for compare.py to check.

    keras_exports.py FOLDER

It needs tensorflow and tf2onnx.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers


def stack(shape: tuple[int | None, ...], *members: keras.Layer, dtype: str = "float32") -> keras.Model:
    return keras.Sequential([keras.Input(shape, name="x", dtype=dtype), *members])


def unet() -> keras.Model:
    x = keras.Input((8, 12, 3), name="x")
    skip = layers.Conv2D(4, 3, padding="same", activation="relu")(x)
    low = layers.SeparableConv2D(6, 3, padding="same", activation="selu")(layers.MaxPool2D()(skip))
    gate = layers.Dense(6, activation="sigmoid")(layers.GlobalAveragePooling2D()(low))
    low = layers.Multiply()([low, layers.Reshape((1, 1, 6))(gate)])
    ups = [
        layers.Conv2DTranspose(4, 3, strides=2, padding="same")(low),
        layers.UpSampling2D()(low),
        layers.UpSampling2D(interpolation="bilinear")(low),
    ]
    joined = layers.PReLU(shared_axes=[1, 2])(layers.Concatenate()([skip, *ups]))
    return keras.Model(x, layers.Conv2D(2, 1, activation="softmax")(layers.Cropping2D(1)(joined)))


def transformer() -> keras.Model:
    x = keras.Input((6,), name="x", dtype="int32")
    words = layers.Embedding(20, 8)(x)
    mixed = layers.LayerNormalization()(words + layers.MultiHeadAttention(2, 4)(words, words))
    return keras.Model(x, layers.Dense(3)(layers.GlobalAveragePooling1D()(mixed)))


def with_state() -> keras.Model:
    x, h, c = keras.Input((4, 3), name="x"), keras.Input((5,), name="h"), keras.Input((5,), name="c")
    return keras.Model([x, h, c], layers.LSTM(5, return_sequences=True, return_state=True)(x, initial_state=[h, c]))


def two_heads() -> keras.Model:
    a, b = keras.Input((5,), name="a"), keras.Input((3,), name="b")
    left, right = layers.Dense(4, activation="softplus")(a), layers.Dense(4, activation="softsign")(b)
    return keras.Model([a, b], [layers.Dot(1, normalize=True)([left, right]), layers.Maximum()([left, right])])


MODELS: dict[str, Callable[[], keras.Model]] = {
    "gru": lambda: stack((5, 3), layers.GRU(4), layers.Dense(2)),
    "gru_any_length": lambda: stack((None, 3), layers.GRU(4, return_sequences=True), layers.GRU(3)),
    "gru_reset_first": lambda: stack((5, 3), layers.GRU(4, reset_after=False), layers.Dense(2)),
    "rnn": lambda: stack((5, 3), layers.SimpleRNN(4, return_sequences=True), layers.Flatten(), layers.Dense(2)),
    "lstm_relu": lambda: stack((5, 3), layers.LSTM(4, "relu", return_sequences=True), layers.LSTM(3, "relu")),
    "lstm_both_ways": lambda: stack((5, 3), layers.Bidirectional(layers.LSTM(4)), layers.Dense(2)),
    "gru_both_ways": lambda: stack((5, 3), layers.Bidirectional(layers.GRU(4, return_sequences=True))),
    "lstm_with_state": with_state,
    "autoencoder": lambda: stack(
        (5, 3),
        layers.LSTM(4),
        layers.RepeatVector(5),
        layers.LSTM(4, return_sequences=True),
        layers.TimeDistributed(layers.Dense(3)),
    ),
    "text": lambda: stack((7,), layers.Embedding(20, 4), layers.Conv1D(5, 3), layers.LSTM(4), layers.Dense(1)),
    "causal": lambda: stack(
        (None, 2),
        layers.Conv1D(4, 3, padding="causal", activation="tanh"),
        layers.Conv1D(2, 2, padding="causal", dilation_rate=4),
    ),
    "gelu": lambda: stack((4,), layers.Dense(5, activation="gelu"), layers.Dense(2, activation="mish")),
    "unet": unet,
    "transformer": transformer,
    "two_heads": two_heads,
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(1)
    for name, build in MODELS.items():
        model = build()
        for weight in model.weights:
            weight.assign(random.uniform(-0.8, 0.8, weight.shape))
        specs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]
        zeros = [np.zeros([size or 2 for size in x.shape], x.dtype) for x in model.inputs]
        model(zeros if len(zeros) > 1 else zeros[0])
        signature = [specs] if len(specs) > 1 else specs
        model.export(folder / f"keras_{name}.onnx", format="onnx", verbose=False, input_signature=signature)
        traced = tf.function(lambda *xs, model=model: model(list(xs) if len(xs) > 1 else xs[0]))
        tf2onnx.convert.from_function(traced, specs, opset=13, output_path=str(folder / f"tf2onnx_{name}.onnx"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
