"""How to reproduce it, and what stands in the way of that."""

import shlex
import textwrap
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import unquote

from bisect_env.report.bundle import markdown, story
from bisect_env.report.bundle.dossier import Dossier, Half
from bisect_env.report.bundle.markdown import listed, span
from bisect_env.report.bundle.script import repro
from bisect_env.report.bundle.script.repro import Repro
from bisect_env.report.privacy.scrubbing import REDACTED
from bisect_env.supply.pages import name_and_version

_MOST_PINS_INLINE = 80
_GPU_FLAGS = {
    "cpu": "",
    "cuda": "--gpus all ",
    "rocm": '--device /dev/kfd --device /dev/dri --group-add "$(stat -c %g /dev/kfd)" ',
}


def pins(half: Half) -> list[str]:
    """What an installation brought is pinned too, unless its image is at hand to bring it again."""
    lock = half.lock
    own = [
        f"{each.name}=={each.version}" if (each.url or "").startswith("file:") else each.requirement
        for each in lock.packages
    ]
    inherited = [] if lock.system.prebuilt else [f"{name}=={version}" for name, version in lock.inherited.items()]
    return sorted([*own, *inherited])


def local_files(dossier: Dossier, half: Half) -> list[str]:
    wanted = {(each.name, each.version) for each in half.lock.packages}
    named = {unquote(PurePosixPath(each.url).name) for each in half.lock.packages if each.url}
    return [name for name in dossier.case.local if name in named or name_and_version(name) in wanted]


def indexes(dossier: Dossier, half: Half) -> list[str]:
    return [*half.lock.vendor.indexes, *dossier.case.indexes]


def commands(dossier: Dossier, script: Repro) -> str:
    needs_an_image = any(half.lock.system.image or half.lock.system.conda for half in dossier.halves)
    return markdown.paragraphs([
        None if needs_an_image else markdown.block("\n".join(_with_pip(dossier, script)), "sh"),
        f"{'With' if needs_an_image else 'Or with'} Docker, in the folder of the attached bundle:",
        markdown.block("\n".join(_with_docker(dossier)), "sh"),
    ])  # fmt: skip


def _outcome(half: Half) -> str:
    return "fails" if half.name == "bad" else "passes"


def _with_pip(dossier: Dossier, script: Repro) -> Iterator[str]:
    last: Half | None = None
    variables = repro.own_variables(dossier, script.check.leg)
    for half in dossier.halves[::-1]:
        wanted = pins(half)
        if last and last.lock.python == half.lock.python and last.lock.versions.keys() <= half.lock.versions.keys():
            wanted = [each for each in wanted if each not in pins(last)]
        else:
            python = shlex.quote(f"python{half.lock.python}")
            yield f"{python} -m venv {half.name}-env && . {half.name}-env/bin/activate"
        flags = ["--no-deps", *(f"--extra-index-url={url}" for url in indexes(dossier, half))]
        flags += [f"--find-links={url}" for url in half.lock.vendor.find_links]
        flags += [f"--find-links={half.name}/wheels"] if local_files(dossier, half) else []
        wanted = ["-r", f"{half.name}/requirements.txt"] if len(wanted) > _MOST_PINS_INLINE else wanted
        if wanted:
            words = (shlex.quote(each).replace(" ", "\0") for each in ("pip", "install", *flags, *wanted))
            lines = textwrap.wrap(" ".join(words), 100, break_long_words=False, break_on_hyphens=False)
            yield " \\\n    ".join(lines).replace("\0", " ")
        given = [shlex.quote(f"{name}={value}") for name, value in variables[half.name].items()]
        yield f"{' '.join(['env', *given, '']) if given else ''}python repro.py  # {_outcome(half)}"
        last = half


def _with_docker(dossier: Dossier) -> Iterator[str]:
    flags = _GPU_FLAGS[dossier.finding.device.kind] + "".join(
        f"-e {shlex.quote(name)} " for name in repro.secret_variables(dossier)
    )
    flags += '-v "$PWD/data:/probe/data:ro" ' if dossier.to_supply else ""
    for half in dossier.halves[::-1]:
        yield f"docker build -t {half.name} {half.name}/ && docker run --rm {flags}{half.name}  # {_outcome(half)}"


def limits(dossier: Dossier, script: Repro) -> Iterator[str]:
    """In Markdown."""
    case, check, lock, device = dossier.case, script.check, dossier.bad.lock, dossier.finding.device
    if not check.parts:
        yield "On the recorded runs, the check in `repro.py` does not tell the sides apart. See the logs and arrays."
    if script.attempts > 1:
        yield f"Not every run shows it, so `repro.py` tries up to {script.attempts} times."
    if check.is_cost:
        measured = markdown.word(device.name)
        yield f"The limit in `repro.py` lies between the sides' costs on {measured}. Adjust it for other hardware."
    if check.against == "expected":
        giver = markdown.word(story.release(dossier, "good")) if dossier.good else "another machine"
        yield f"The expected result in `repro.py` is what {giver} gave."
    if device.kind != "cpu":
        yield f"It ran on {markdown.word(dossier.settings.get('gpus') or 'one')} GPU: {markdown.word(device.name)}."
    if lock.system.prebuilt:
        images = listed(span(half.lock.system.image) for half in dossier.halves)
        yield f"It ran in prebuilt images ({images}), which the bundle names and cannot rebuild. A tag may have moved."
    elif lock.inherited:
        yield (
            "It ran on top of an existing installation, which the bundle cannot rebuild. The requirements pin the "
            "same versions from an index, where some may be missing or be other builds."
        )
    if case.own_index:
        yield "The reporter's installer used an index or mirror of its own, which is not named here."
    if local := sorted({name for half in dossier.halves for name in local_files(dossier, half)}):
        yield f"These came from files, not an index (the small ones are in `wheels/`): {listed(map(span, local))}."
    if names := repro.secret_variables(dossier):
        yield f"Set {listed(map(span, names))} first. The reporter's values are private."
    if REDACTED in script.text:
        yield f"`repro.py` has {span(REDACTED)} in place of a private value."
    for name in dossier.to_supply[:10]:
        known = (
            f"{case.sizes.get(name, 0) / 1e6:.0f} MB, sha256 {span(case.probe.shared[name])}"
            if name in case.probe.shared
            else "private"
        )
        yield f"{span(f'data/{name}')} is not in the bundle ({known})."
    if case.probe.fetched:
        yield "It downloads files, so it needs the network. `bundle.json` has the hashes of the reporter's."
    if case.altered:
        yield f"Private paths or secrets were taken out of {listed(map(span, case.altered))}, which may need mending."
