"""Records, as a process ends, a few draws of each generator that it may have used.

They come from a copy of the generator or from a fixed key, so they change with its algorithm and with how much of it
was used up. A runtime that the probe has not started is left alone, and so is a GPU that it has not used.
"""

import atexit
import os
import sys

import _bisect_env_hooks as hooks
import _bisect_env_journal as journal
import _bisect_env_seeds as seeds

JAX_BITS = ("jax._src.prng", "jax._src.random.prng")
"""Where the primitive is through which all of JAX's draws go."""
JAX_IDLE = []


def install():
    # type: () -> None
    watchers = {"random": python, "numpy.random": numpy, "torch": torch, "tensorflow": tensorflow, "jax": jax}
    watchers.update(keras=keras, tf_keras=keras)
    hooks.after_import({name: at_exit(watcher) for name, watcher in watchers.items()})
    atexit.register(hooks.harmless(lambda: journal.write(seeded=any(used() for used in seeds.USED))))


def at_exit(watcher):
    # type: (object) -> object
    """A watcher pauses once, until the end, and then gives names with draws. It ends before its framework does.

    The marks around it keep a crash or a hang in here from passing for the probe's.
    """

    def record(draws, pid):
        if os.getpid() != pid:
            return
        journal.write(drawing=1)
        try:
            for name, values in draws:
                journal.write(generator=name, draws=" ".join("%.4f" % value for value in values))
        finally:
            journal.write(drawing=-1)

    def begin(module):
        draws = watcher(module)
        next(draws)
        atexit.register(hooks.harmless(record), draws, os.getpid())

    return begin


def python(random):
    fresh = random.getstate()
    yield
    if random.getstate() != fresh:
        copy = random.Random(0)
        copy.setstate(random.getstate())
        yield "random", [copy.random(), copy.gauss(0, 1), copy.randrange(1000)] + copy.sample(range(100), 2)


def numpy(random):
    def draws():
        copy = random.RandomState(0)
        copy.set_state(random.get_state())
        return [copy.rand(), copy.randn(), copy.randint(1000)]

    fresh = draws()
    yield
    if draws() != fresh:
        yield "numpy", draws()
    own = random.default_rng(0)
    yield "numpy.Generator", [own.random(), own.normal(), own.integers(1000)] + list(own.choice(100, 2, replace=False))


def torch(torch):
    def draws(generator, device, count):
        how = dict(generator=generator, device=device, dtype=torch.float32)
        return torch.rand(count, **how)[-2:].tolist() + torch.randn(16, **how).tolist()[:2]

    yield
    copy = torch.Generator()
    copy.set_state(torch.get_rng_state())
    yield "torch", draws(copy, "cpu", 2)
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    for device in ["cuda:%d" % gpu for gpu in gpus if torch.cuda.max_memory_allocated(gpu)][:1]:
        # So many that they depend on the model of the GPU, as the probe's may.
        yield "torch.cuda", draws(torch.Generator(device).manual_seed(0), device, 1 << 21)


def tensorflow(tensorflow):
    yield
    if tensorflow_runs():
        with tensorflow.device("CPU:0"):
            kinds = tensorflow.random.stateless_uniform, tensorflow.random.stateless_normal
            yield "tensorflow", [value for kind in kinds for value in kind([2], [0, 0]).numpy()]


def tensorflow_runs():
    # type: () -> bool
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return getattr(context, "_context_handle", None) is not None and context.executing_eagerly()


def jax(jax):
    """Its draws have to be compiled, so a probe that makes none is spared them."""
    for name in JAX_BITS:
        if hasattr(sys.modules.get(name), "random_bits_p"):
            notice_first_use(sys.modules[name].random_bits_p)
            break
    yield
    if jax_has_drawn():
        with jax_on_the_cpu():
            key = sys.modules["numpy"].zeros(2, "uint32")
            yield "jax", jax.random.uniform(key, (4,), "float32").tolist()


def jax_on_the_cpu():
    # type: () -> object
    """This process's own: in a distributed run, another's would wait for its peer."""
    jax = sys.modules["jax"]
    hooks.harmless(jax.config.update)("jax_disable_most_optimizations", True)  # they cost more than the draws do
    return jax.default_device(jax.local_devices(backend="cpu")[0])


def notice_first_use(primitive):
    # type: (object) -> None
    real = primitive.bind

    def bind(*arguments, **named):
        del JAX_IDLE[:]
        primitive.bind = real
        return real(*arguments, **named)

    primitive.bind = bind
    JAX_IDLE.append(True)


def jax_has_drawn():
    # type: () -> bool
    bridges = (sys.modules.get(name) for name in ("jax._src.xla_bridge", "jax._src.lib.xla_bridge"))
    return not JAX_IDLE and any(getattr(bridge, "_backends", None) for bridge in bridges)


def keras(keras):
    """How it turns a seed into numbers. On torch it could pick the GPU, and torch's own draws must do."""
    yield
    backend = keras.backend.backend()
    if backend == "tensorflow" and tensorflow_runs():
        place = sys.modules["tensorflow"].device("CPU:0")
    elif backend == "jax" and jax_has_drawn():
        place = jax_on_the_cpu()
    else:
        return
    with place:
        drawn = keras.initializers.RandomUniform(0.0, 1.0, seed=1)((4,), "float32")
        yield "keras", sys.modules["numpy"].asarray(drawn).tolist()
