"""Gives the named generators other numbers, whoever seeds them, to show which results follow from their draws."""

import functools
import numbers

import _bisect_env_hooks as hooks

OTHER_SEED = 20011


def install(generators):
    # type: (list) -> None
    if "keras" in generators:  # it has no numbers of its own
        generators = generators + ["jax", "tensorflow"]
    for name in set(generators) & set(REDRAWERS):
        module, redrawer = REDRAWERS[name]
        hooks.after_import({module: redrawer})


def other(seed):
    # type: (object) -> object
    if isinstance(seed, (list, tuple)):
        return type(seed)(map(other, seed))
    return seed ^ OTHER_SEED if isinstance(seed, numbers.Integral) else seed


def shift(owner, *names):
    # type: (object, str) -> None
    """These functions take a seed, and nothing else that is a number."""

    def shifted(real):
        @functools.wraps(real)
        def call(*arguments, **named):
            return real(*map(other, arguments), **{key: other(value) for key, value in named.items()})

        return call

    for name in names:
        if hasattr(owner, name):
            setattr(owner, name, shifted(getattr(owner, name)))


def global_generator(module):
    # type: (object) -> None
    real = module.seed

    def seed(*arguments, **named):
        real(*arguments, **named)
        real(int(module.random() * 2**32))

    module.seed = seed
    real(int(module.random() * 2**32))


def torch_on(kind):
    # type: (str) -> object
    def redraw(torch):
        class Generator(torch.Generator):
            def manual_seed(self, seed):
                return super().manual_seed(other(seed) if self.device.type == kind else seed)

        if kind == "cuda":
            shift(torch.cuda, "manual_seed", "manual_seed_all")
            torch.cuda.manual_seed_all(0)
        else:
            real = torch.manual_seed
            torch.manual_seed = torch.random.manual_seed = lambda seed: real(seed).manual_seed(other(seed))
            torch.default_generator.manual_seed(OTHER_SEED)
        torch.Generator = Generator

    return redraw


def tensorflow(tensorflow):
    # type: (object) -> None
    """Seeds reach its operations by many ways, so the uniform and normal draws themselves are turned round."""

    def turned(real):
        return functools.wraps(real)(lambda *arguments, **named: reverse(real(*arguments, **named)))

    def reverse(drawn):
        return tensorflow.reshape(tensorflow.reshape(drawn, [-1])[::-1], tensorflow.shape(drawn))

    shift(tensorflow.random, "set_seed")
    tensorflow.random.set_seed(0)
    for kind in ("uniform", "normal", "truncated_normal"):
        for name in (kind, "stateless_" + kind):
            setattr(tensorflow.random, name, turned(getattr(tensorflow.random, name)))


def jax(jax):
    # type: (object) -> None
    """Keras hands it keys that it has made itself, which only the other layout of the bits moves."""
    shift(jax.random, "PRNGKey", "key")
    jax.config.update("jax_threefry_partitionable", not jax.config.jax_threefry_partitionable)


REDRAWERS = {
    "random": ("random", global_generator),
    "numpy": ("numpy.random", global_generator),
    "numpy.Generator": ("numpy.random", lambda random: shift(random, "default_rng")),
    "torch": ("torch", torch_on("cpu")),
    "torch.cuda": ("torch", torch_on("cuda")),
    "tensorflow": ("tensorflow", tensorflow),
    "jax": ("jax", jax),
}
