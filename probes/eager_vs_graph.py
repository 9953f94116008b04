# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
# stack = "tensorflow"
# variants = { mode = ["eager", "graph"] }
# ///
"""Align two word embeddings by repeated matmul, top-k and SVD, in eager and in graph mode.

Follows https://github.com/ROCm/tensorflow-upstream/issues/622, where the two modes reached different objectives.
"""

from collections import OrderedDict

import numpy as np
import tensorflow as tf

if not tf.executing_eagerly():  # TensorFlow 1
    tf.compat.v1.enable_eager_execution()


def make_problem(gpu):
    """Return an embedding, a noisy copy that is rotated and shuffled, and a rough guess at the rotation."""
    words, width = (20000, 300) if gpu else (500, 64)
    rng = np.random.RandomState(0)

    def unit_rows(array):
        return (array / np.linalg.norm(array, axis=1, keepdims=True)).astype("float32")

    # Shuffled axes with random signs are a rotation that needs no LAPACK, whose results vary by build.
    rotation = np.eye(width)[rng.permutation(width)] * rng.choice([-1, 1], width)
    source = rng.randn(words, width)
    target = (source + 0.5 * rng.randn(words, width)).dot(rotation)[rng.permutation(words)]
    guess = rotation + (3.5 if gpu else 2.0) * rng.randn(width, width) / np.sqrt(width)
    return unit_rows(source), unit_rows(target), unit_rows(guess)


def align(source, target, mapping):
    """Match each word with its nearest neighbour, then fit the rotation that suits those pairs best."""
    similarity = tf.matmul(tf.matmul(source, mapping), target, transpose_b=True)
    scores, nearest = tf.nn.top_k(similarity, k=2)
    # A pair counts by its lead over the runner-up, so a tie that rounding breaks either way changes nothing.
    lead = scores[:, :1] - scores[:, 1:]
    _, u, v = tf.linalg.svd(tf.matmul(source * lead, tf.gather(target, nearest[:, 0]), transpose_a=True))
    return tf.reduce_mean(scores[:, 0]), nearest[:, 0], tf.matmul(u, v, transpose_b=True)


def probe(gpu=False, mode="eager", steps=6):
    step = {"eager": align, "graph": tf.function(align, autograph=False)}[mode]
    source, target, mapping = (tf.constant(array) for array in make_problem(gpu))
    objectives = []
    for _ in range(steps):
        objective, matches, mapping = step(source, target, mapping)
        objectives.append(objective.numpy())
    return OrderedDict(
        [("objectives", np.array(objectives)), ("matches", matches.numpy()), ("mapping", mapping.numpy())]
    )
