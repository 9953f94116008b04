# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
# stack = "tf-keras"
# try = ["dtype=float64"]
# ///
"""Stacked LSTMs and a dense head, with every layer's output, to find the first layer where a GPU leaves the CPU.

Follows https://github.com/keras-team/tf-keras/issues/772, seen in float32 with tf-keras on an A100.
"""

import os
from collections import OrderedDict

import numpy as np

if os.environ.get("KERAS_BACKEND"):
    import keras
else:
    from tensorflow import keras

FEATURES = 16


def probe(gpu=False, dtype="float32", layers=3):
    batch, steps, units = (16, 512, 128) if gpu else (4, 32, 32)
    if dtype == "float64" and os.environ.get("KERAS_BACKEND") == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)  # Otherwise JAX computes in float32 all the same.
    keras.backend.set_floatx(dtype)

    rng = np.random.RandomState(0)

    def draw(shape, scale):
        """Round to float32 first, so that both dtypes start from the same numbers."""
        return (scale * rng.randn(*shape)).astype("float32").astype(dtype)

    x = draw((batch, steps, FEATURES), 1.0)
    options = {"return_sequences": True, "recurrent_activation": "sigmoid", "dtype": dtype}
    stack = [keras.layers.LSTM(units, name="lstm_%d" % (i + 1), **options) for i in range(layers)]
    stack.append(keras.layers.Dense(1, name="prediction", dtype=dtype))

    inputs = keras.Input(x.shape[1:])
    hidden, outputs = inputs, []
    for layer in stack:
        hidden = layer(hidden)
        layer.set_weights([draw(array.shape, len(array) ** -0.5) for array in layer.get_weights()])
        outputs.append(hidden)

    results = keras.Model(inputs, outputs).predict_on_batch(x)
    return OrderedDict((layer.name, np.asarray(result)) for layer, result in zip(stack, results))
