"""Two stacked GRUs behind a Masking layer, fixed weights, padded batch.

stdout: the final state of each sequence (one row per sequence).
stderr: distance to a plain numpy GRU, with and without a mask on layer two.
"""

import sys

import keras
import numpy as np

UNITS = 3
rng = np.random.RandomState(7)
x = rng.uniform(0.1, 1.0, (3, 6, 4)).astype("float32")
x[0, 3:] = 0.0  # right-padded
x[1, :2] = 0.0  # left-padded; row 2 has no padding


def gru_weights(width):
    shapes = [(width, 3 * UNITS), (UNITS, 3 * UNITS), (2, 3 * UNITS)]
    return [rng.uniform(-0.8, 0.8, s).astype("float32") for s in shapes]


def numpy_gru(seq, keep, weights):
    w, u, b = (a.astype("float64") for a in weights)
    h, steps = np.zeros((len(seq), UNITS)), []
    for t in range(seq.shape[1]):
        xz, xr, xn = np.split(seq[:, t] @ w + b[0], 3, axis=1)
        hz, hr, hn = np.split(h @ u + b[1], 3, axis=1)
        z, r = 1 / (1 + np.exp(-xz - hz)), 1 / (1 + np.exp(-xr - hr))
        h = np.where(keep[:, t, None], z * h + (1 - z) * np.tanh(xn + r * hn), h)
        steps.append(h)
    return np.stack(steps, axis=1)


w1, w2 = gru_weights(4), gru_weights(UNITS)
lower = keras.layers.GRU(UNITS, return_sequences=True)
upper = keras.layers.GRU(UNITS)
inputs = keras.Input(x.shape[1:])
model = keras.Model(inputs, upper(lower(keras.layers.Masking(0.0)(inputs))))
lower.set_weights(w1)
upper.set_weights(w2)

y = np.asarray(model.predict_on_batch(x))
for row in y:
    print(" ".join("%.8f" % v for v in row))

keep = x.any(axis=-1)
middle = numpy_gru(x, keep, w1)
for label, k in [("masked", keep), ("unmasked", np.ones_like(keep))]:
    gap = np.abs(y - numpy_gru(middle, k, w2)[:, -1]).max()
    print("gap to numpy, second layer %s: %.2e" % (label, gap), file=sys.stderr)
