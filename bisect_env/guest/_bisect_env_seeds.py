"""Seeds each generator as its module loads. The script runs later, so a seed of its own wins.

Nothing here starts a framework's runtime or touches a GPU. Keras takes its seeds from `random` (numpy, in its oldest
releases), and JAX has no generator without a key, so neither needs one.
"""

import os
import sys

import _bisect_env_hooks as hooks

SEED = int(os.environ.get("BISECT_ENV_OTHER_SEED") or 0)
TENSORFLOW_SEED = 87654321 + SEED
"""What TensorFlow pairs with an operation's own seed when there is no global one, so such a seed keeps its numbers."""
USED = []
"""For each seed that was given, a function that says whether the process may have drawn from it."""


def install(work):
    # type: (str) -> None
    """`work` is the folder of the probe's own files."""
    hooks.after_import(
        {
            "random": seed_python,
            "numpy.random": lambda random: seed_numpy(random, work + os.sep),
            "torch": seed_torch,
            "tensorflow": seed_tensorflow,
        }
    )


def seed_python(random):
    # type: (object) -> None
    """Python gives each fork new entropy. Here each gets a seed of its own, by its place in the family."""
    random.seed(SEED)
    place, fresh = [SEED << 32], random.getstate()
    USED.append(lambda: random.getstate() != fresh or place != [SEED << 32])

    def count():
        place[-1] += 1

    def begin():
        random.seed(str(place))
        place.append(0)

    os.register_at_fork(before=count, after_in_child=begin)


def seed_numpy(random, work):
    # type: (object, str) -> None
    """Seeds numpy, and the generators that the probe itself makes. A library's stay random: that may be the fault."""
    random.seed(SEED)
    made, (_, key, position) = [], random.get_state()[:3]
    USED.append(lambda: not all(map(gives_a_seed, set(made))))
    USED.append(lambda: random.get_state()[2] != position or (random.get_state()[1] != key).any())
    module = sys.modules[random.SeedSequence.__module__]
    entropy = module.randbits

    def randbits(count):
        frame = sys._getframe(1)
        caller = frame.f_globals
        is_own = caller.get("__name__") == "__main__" or os.path.abspath(caller.get("__file__") or "/").startswith(work)
        if not is_own:
            return entropy(count)
        made.append((frame.f_code.co_filename, frame.f_lineno))
        return (SEED << 32) + len(made)

    module.randbits = randbits


def gives_a_seed(line):
    # type: (tuple) -> bool
    """`RandomState(1)` asks for entropy too, and then drops it."""
    import linecache
    import re

    text = linecache.getline(*line)
    return "RandomState(" in text and not re.search(r"None|(RandomState|default_rng)\(\s*\)", text)


def seed_torch(torch):
    # type: (object) -> None
    """The GPUs' part waits until the probe starts them."""
    torch.manual_seed(SEED)
    fresh, on_a_gpu = torch.get_rng_state(), torch.cuda.is_initialized
    USED.append(lambda: torch.initial_seed() == SEED and (on_a_gpu() or not torch.get_rng_state().equal(fresh)))


def seed_tensorflow(tensorflow):
    # type: (object) -> None
    USED.append(lambda: True)
    if not tensorflow.__version__.startswith(("0.", "1.")):
        tensorflow.random.set_seed(TENSORFLOW_SEED)
        return
    # Here a seed belongs to a graph, and making the default one would forbid `enable_eager_execution`.
    make = tensorflow.Graph.__init__

    def __init__(graph, *arguments, **named):
        make(graph, *arguments, **named)
        graph.seed = TENSORFLOW_SEED

    tensorflow.Graph.__init__ = __init__
