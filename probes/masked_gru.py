# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
# stack = "keras-jax"
# ///
"""Two stacked bidirectional GRUs on a padded batch, against float64 numpy.

Follows https://github.com/tensorflow/tensorflow/issues/60192, where cuDNN corrupted some repeats of one masked batch.
"""

import os
from collections import OrderedDict

import numpy as np

if os.environ.get("KERAS_BACKEND"):
    import keras
else:
    from tensorflow import keras

FEATURES = 8
LAYERS = ["first_gru", "second_gru"]


def make_problem(gpu):
    """Return a batch with one sequence of each length, and the weights as [layer][direction][array]."""
    units, steps = (2048, 64) if gpu else (16, 8)
    rng = np.random.RandomState(0)
    x = rng.uniform(-1, 1, (steps, steps, FEATURES)).astype("float32")
    for row in range(steps):
        x[row, row + 1 :] = 0  # Keras uses cuDNN only when the padding is on the right.

    def gru_weights(width):
        shapes = [(width, 3 * units), (units, 3 * units), (2, 3 * units)]
        return [(rng.uniform(-1, 1, shape) / np.sqrt(shape[0])).astype("float32") for shape in shapes]

    return x, [[gru_weights(width), gru_weights(width)] for width in (FEATURES, units)]


def pool(states, keep):
    """Average each sequence over its real steps: a small output in which every step counts."""
    return np.stack([row[kept].mean(axis=0) for row, kept in zip(states, keep)])


def oddest(runs):
    """Return the run farthest from the median, so that one corrupt repeat is enough to show."""
    median = np.sort(runs, axis=0)[len(runs) // 2]
    return runs[np.argmax([np.abs(run - median).max() for run in runs])]


def probe(device, gpu=False, repeats=30):
    x, weights = make_problem(gpu)
    keep = x.any(axis=-1)
    inputs = keras.Input(x.shape[1:])
    hidden, outputs = keras.layers.Masking()(inputs), []
    for forward, backward in weights:
        # The last two arguments are the defaults everywhere but in TensorFlow 1.
        gru = keras.layers.GRU(len(forward[1]), return_sequences=True, reset_after=True, recurrent_activation="sigmoid")
        layer = keras.layers.Bidirectional(gru, merge_mode="sum")
        hidden = layer(hidden)
        layer.set_weights(forward + backward)
        outputs.append(hidden)
    model = keras.Model(inputs, outputs)

    # Repeats give a GPU race its chances. On a CPU they would only cost time.
    runs = []
    for _ in range(1 if device == "cpu" else repeats):
        runs.append(np.stack([pool(np.asarray(states), keep) for states in model.predict_on_batch(x)]))
    return OrderedDict(zip(LAYERS, oddest(runs)))


def numpy_gru(x, keep, weights):
    """Return the state after each step. A step that `keep` leaves out changes nothing."""
    kernel, recurrent, bias = (array.astype("float64") for array in weights)
    h, states = np.zeros((len(x), len(recurrent))), []
    for t in range(x.shape[1]):
        xz, xr, xn = np.split(x[:, t] @ kernel + bias[0], 3, axis=1)
        hz, hr, hn = np.split(h @ recurrent + bias[1], 3, axis=1)
        z, r = 1 / (1 + np.exp(-xz - hz)), 1 / (1 + np.exp(-xr - hr))
        h = np.where(keep[:, t, None], z * h + (1 - z) * np.tanh(xn + r * hn), h)
        states.append(h)
    return np.stack(states, axis=1)


def reference(gpu=False):
    x, weights = make_problem(gpu)
    keep = x.any(axis=-1)
    expected = OrderedDict()
    for name, (forward, backward) in zip(LAYERS, weights):
        x = numpy_gru(x, keep, forward) + numpy_gru(x[:, ::-1], keep[:, ::-1], backward)[:, ::-1]
        expected[name] = pool(x, keep)
    return expected
