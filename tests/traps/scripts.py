"""Random scripts: a few results and some harmless noise, each shown in one of the ways that people show things."""

import random
from dataclasses import dataclass

VERSIONS = 4
HEAD = """\
import datetime, logging, os, pprint, random, sys, tempfile, time, uuid, warnings
import lib
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s", stream=sys.{stream})
V, chance, began = lib.INDEX, random.SystemRandom(), time.perf_counter()
"""
LABELS = ["loss", "auc", "psnr", "top1", "lr", "count", "val accuracy", "sum", "x", "time step", "ms-ssim", "residual"]
WAYS = [
    "print({label!r}, {value})",
    "print({value})",
    "print(f'{label}: {{{value}}}')",
    "print('{label} = %s' % ({value},))",
    "print({label!r}, {value}, sep='=', file=sys.stderr)",
    "sys.stderr.write('{label} {{}}\\n'.format({value}))",
    "sys.stdout.write(str({value}) + '\\n')",
    "logging.info('{label}: %s', {value})",
    "pprint.pprint({{{label!r}: {value}, 'n': 3}})",
    "print(({value}, 0.25, 7))",
    "print({label!r}, {value}, 'took', round(time.perf_counter() - began, 4), 's')",
    "for step in range(40): print('step', step, {label!r}, {value} if step == 17 else {usual})",
    "os.write(1, ('{label} %s\\n' % ({value},)).encode())",
    "{value}",
]
NOISE = [
    "print('lib', lib.__version__, 'on Python', sys.version_info[:3])",
    "print(lib.__version__)",
    "print('pid', os.getpid(), 'run', uuid.uuid4())",
    "print(datetime.datetime.now())",
    "print('started', time.strftime('%A %d %B, %H:%M'))",
    "print('saved to', tempfile.mkdtemp())",
    "print(object())",
    "time.sleep(0.011 * V); print(f'done in {time.perf_counter() - began:.2f}s')",
    "time.sleep(0.011 * V); print('fit', round(time.perf_counter() - began, 2))",
    "print(time.time())",
    "print(f'{1000 * (1 + V) * chance.uniform(0.9, 1.1):.1f} tokens/s, peak memory {chance.randint(90, 99) + V} MB')",
    "V > 1 and warnings.warn('the default will change in %d.0' % V, FutureWarning)",
    "os.write(2, b'I0000 loader.cc:%d] loaded in 0.%d s\\n' % (V, V))",
    "print('max diff', 2.0 ** -23 * (1 + V))",
    "print('residual', [(-1) ** (k + V) * 1.37e-16 * (1 + k * V) for k in range(4)])",
    "print('10%\\r%d%%\\r100%%' .replace('%d', str(V)))",
]


@dataclass(frozen=True)
class Script:
    source: str
    changes_at: int | None
    """The first version that gives another result."""


def result(rng):
    """Code for a value, which drifts by rounding from version to version, and for a changed one."""
    size = rng.uniform(1, 9) * 10.0 ** rng.randint(-4, 5)
    number, whole, numbers = f"{size!r} * (1 + 3e-7 * V)", rng.randint(1, 10**6), [rng.random() for _ in range(50)]
    return rng.choice(
        [
            (number, f"{number} * {rng.choice([1.002, 0.5, -1, 40])}"),
            (number, rng.choice(["float('nan')", "float('inf')", "None"])),
            (str(whole), str(whole + 1)),
            ("0.3", "0.4"),
            ("True", "False"),
            ("'red, green'".replace("'", '"'), rng.choice(['"red , green"', '"green, red"', '"Red, green"'])),
            (f"[x + 1e-8 * V for x in {numbers}]", f"[x + 0.01 * (x == {numbers[31]}) for x in {numbers}]"),
            (str(numbers[:3]), str(numbers[:2])),
        ]
    )


def make(seed):
    rng = random.Random(seed)
    changes_at = rng.randrange(1, VERSIONS) if seed % 3 else None
    lines = rng.sample(NOISE, rng.randint(1, 4))
    values = []
    for at in range(rng.randint(1, 3)):
        usual, changed = result(rng)
        is_planted = changes_at is not None and at == 0
        values += [
            f"usual{at} = {usual}",
            f"value{at} = {changed} if V >= {changes_at} else usual{at}" if is_planted else f"value{at} = usual{at}",
        ]
        lines.append(rng.choice(WAYS).format(label=rng.choice(LABELS), value=f"value{at}", usual=f"usual{at}"))
    rng.shuffle(lines)
    seeding = rng.choice(["", "random.seed(1)\n"])
    return Script(
        HEAD.format(stream=rng.choice(["stdout", "stderr"])) + seeding + "\n".join([*values, *lines, ""]), changes_at
    )
