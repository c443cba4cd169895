"""A small Keras 3 network, on the JAX backend, that steers from a depth image."""

import os

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((32, 32, 1)),
        keras.layers.Conv2D(8, 3, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.MaxPool2D(),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(64, activation="relu"),
        keras.layers.Dense(2, activation="tanh"),
    ]
)


def fn(image):
    return model(image, training=False)


def example_args():
    return (np.linspace(0, 1, 32 * 32, dtype=np.float32).reshape(1, 32, 32, 1),)
