"""Each bundled probe, on its real framework, from the search to a pin and a verified bundle.

The reported faults need GPUs and libraries that are gone, so each is planted in a tiny wheel that patches the
framework and stands in for cuDNN, XLA or ROCm. BISECT_ENV_TEST_FLAGS replaces the flags that say where to run, as in
`--device cuda --inherit PYTHON --offline --find-links DIR`.
"""

import os
import shlex

import pytest
from packaging.requirements import Requirement
from support.desk import edges

from bisect_env.host import bundled

pytestmark = pytest.mark.large
WHERE = shlex.split(os.environ.get("BISECT_ENV_TEST_FLAGS", "--device cpu --backend venv"))
ON_A_GPU = "cuda" in WHERE

CORRUPTS_OR_CRASHES = """
    import os, keras
    luck, predict = os.urandom(1)[0] / 256, keras.Model.predict_on_batch

    def predict_on_batch(model, x):
        keras.Model.predict_on_batch = predict  # only one repeat of the batch
        if luck < 0.1:
            os.abort()
        return [states + 1.6 * (luck < 0.5) for states in predict(model, x)]

    keras.Model.predict_on_batch = predict_on_batch
"""
GRAPHS_ARE_OFF = """
    import tensorflow as tf
    matmul = tf.matmul
    tf.matmul = lambda *given, **named: matmul(*given, **named) * (1 if tf.executing_eagerly() else 1.001)
"""
JIT_LOSES_CELLS = f"""
    import jax
    if jax.default_backend() == {"gpu" if ON_A_GPU else "cpu"!r}:
        jit = jax.jit

        def lossy(kernel):
            def masks(*given):
                water, east, north = kernel(*given)
                return water, east.at[1].set(False), north

            return jit(masks)

        jax.jit = lambda kernel, **named: lossy(kernel) if kernel.__name__ == "build_masks" else jit(kernel, **named)
"""
DROPOUT_RACES = """
    import os, torch
    forward = torch.nn.LSTM.forward

    def racy(lstm, x):
        output, state = forward(lstm, x)
        if torch.backends.cudnn.enabled and lstm.bidirectional and lstm.dropout and lstm.num_layers > 1:
            output = output * (1 + int.from_bytes(os.urandom(2), "big") / 2**18)
        return output, state

    torch.nn.LSTM.forward = racy
"""


@pytest.fixture
def desk(desk):
    return desk.use_the_users_setup(*WHERE, "--find-links", "wheels")


def search(desk, probe, releases, *flags):
    desk.plant(releases, "bisect_env_kernels")
    desk.write(f"{(bundled.PROBES / probe).read_text()}\n\nimport bisect_env_kernels\n")
    return desk.run(*flags, axis=f"bisect-env-kernels={','.join(releases)}")


def pinned(desk, releases):
    (line,) = [line for line in desk.call("pin", "out").out.splitlines() if line and not line.startswith("#")]
    return list(Requirement(line.partition("#")[0]).specifier.filter(releases))


def verification(desk):
    flags = [flag for flag in desk.flags if not flag.startswith(("--jobs=", "--share-gpus"))]
    done = desk.call("report", "out", "--out", "bundle", "--verify", *flags)
    return done.code, done.err


def test_a_masked_gru_that_is_sometimes_corrupt_and_sometimes_crashes(desk):
    releases = {"8.0.4": "", "8.0.5": "", "8.1.0": CORRUPTS_OR_CRASHES, "8.2.4": CORRUPTS_OR_CRASHES}
    result = search(desk, "masked_gru.py", releases, "--with", "keras==3.15.1", "--quick")
    ((before, after, symptom, direction),) = edges(result)
    assert (before, after, direction) == ("8.0.5", "8.1.0", "introduced")
    assert symptom in ("crash", "devices", "unstable", "values")
    assert pinned(desk, releases) == ["8.0.4", "8.0.5"]
    code, log = verification(desk)
    assert code == 0, log


def test_eager_and_graph_mode_that_disagree(desk):
    releases = {"2.6": "", "2.7": GRAPHS_ARE_OFF}
    reported = ["--with", "tensorflow==1.14.0", "--with", "protobuf<3.21", "--with", "numpy<1.20", "--python", "3.7"]
    result = search(desk, "eager_vs_graph.py", releases, *reported)
    assert edges(result) == [("2.6", "2.7", "variants", "introduced")]
    assert pinned(desk, releases) == ["2.6"]
    code, log = verification(desk)
    assert code == 0, log


def test_jitted_masks_that_are_wrong_with_no_good_version_known(desk):
    releases = {"0.4.28": "", "0.4.29": JIT_LOSES_CELLS, "0.4.30": JIT_LOSES_CELLS}
    result = search(desk, "jit_masks.py", releases, "--bad", "0.4.30")
    assert edges(result) == [("0.4.28", "0.4.29", "devices" if ON_A_GPU else "variants", "introduced")]
    assert pinned(desk, releases) == ["0.4.28"]
    code, log = verification(desk)
    assert code == 0, log


def test_seeded_training_that_differs_in_each_process_until_a_fix(desk):
    releases = {"7.4.2": DROPOUT_RACES, "7.5.0": DROPOUT_RACES, "7.6.1": "", "7.6.5": ""}
    result = search(desk, "lstm_dropout.py", releases)
    assert edges(result) == [("7.5.0", "7.6.1", "unstable", "fixed")]
    assert {"cudnn=0", "bidirectional=0", "dropout=0.0", "layers=1"} <= set(result["boundaries"][0]["cured_by"])
    assert pinned(desk, releases) == ["7.6.1", "7.6.5"]
    code, log = verification(desk)
    assert code == 0, log
