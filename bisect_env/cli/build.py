"""`build`: writes the Dockerfile of each --at version, and builds its image."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from bisect_env.backends import standalone
from bisect_env.backends.base_images import BaseImages
from bisect_env.backends.engine import Engine
from bisect_env.backends.images import Images
from bisect_env.cli import terminal
from bisect_env.errors import UsageError
from bisect_env.host import files
from bisect_env.investigate.question import Question
from bisect_env.investigate.running.session import Session, open_session
from bisect_env.model.axis import Cell
from bisect_env.model.environment import Lock, Target
from bisect_env.model.run import Mode, Setup
from bisect_env.report import replacing
from bisect_env.report.folder import file_name
from bisect_env.trials.jobs import job_for


def main(question: Question, values: Sequence[str], *, render_only: bool) -> int:
    if question.settings.inherit:
        raise UsageError("an image cannot be self-contained and --inherit from this host")
    out, written = Path(question.settings.out or "bisect-images"), []
    with open_session(question, terminal.err, planning=True) as session, contextlib.ExitStack() as held:
        engine = None if render_only else held.enter_context(contextlib.closing(Engine(session.cache)))
        bases = BaseImages(engine, session.supplies) if engine else None
        target = bases.target() if bases else session.likely_target(in_image=True)
        for cell in [session.cell_at(target, value) for value in values]:
            folder = out / file_name(cell.value)
            replacing.check(folder, standalone.PARTS, _is_ours)
            lock = _lock(session, target, cell, bases)
            job = job_for(session.question.probe, Setup(lock, cell.env), Mode(session.device.kind), session.supplies)
            with replacing.draft(folder, standalone.PARTS) as draft:
                standalone.write(draft, f"{cell.axis} {cell.value}", lock, job, session.supplies)
            tag = None
            if engine:
                tag = _tag(question.name, cell, session.device.kind)
                terminal.err(f"Building {tag}")
                # These have the passwords that the Dockerfile leaves out.
                arguments = {**standalone.addresses(lock, session.sources), **dict(session.sources.proxies)}
                context = {path.name: path for path in folder.iterdir() if path.name in standalone.PARTS}
                Images(engine).build(tag, context, arguments)
            written.append({"value": cell.value, "dockerfile": str(folder / "Dockerfile"), "image": tag})
    terminal.err(*_left_out(question))
    if question.settings.json:
        terminal.out_json(images=written)
    else:
        terminal.out(*terminal.table([[str(each["dockerfile"]), each["image"] or ""] for each in written]))
    return 0


def _is_ours(path: Path) -> bool:
    return standalone.MARK in files.text_or_nothing(path.with_name("Dockerfile"))


def _left_out(question: Question) -> Iterator[str]:
    """What a run of the image needs and the image does not hold."""
    probe = question.probe
    for name in probe.shared:
        mount = shlex.quote(f"{probe.files[name].absolute()}:{standalone.WORKDIR}/{name}:ro")
        yield f"{name} is too big for an image. Give it with `docker run -v {mount}`."
    if question.settings.fetch:
        yield "The image holds no downloads, so its container needs the network."
    for name in probe.secrets:
        yield f"The image does not hold {name}. Give it with `docker run -e {name}`."


def _lock(session: Session, target: Target, cell: Cell, bases: BaseImages | None) -> Lock:
    assert cell.request is not None
    resolver, system = session.resolver(target), cell.request.system
    if system.prebuilt and system.image:
        if bases is None:
            raise UsageError(
                "--render-only cannot tell what a prebuilt image holds", "Leave it out, to ask the engine."
            )
        return resolver.lock(cell.request, lambda _: None, bases.installation(system.image))
    return resolver.sketch(cell.request) if cell.planned else resolver.lock(cell.request, lambda _: None)


def _tag(probe: str, cell: Cell, device: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", f"bisect-env-{Path(probe).stem.lower()}").strip("-")
    version = re.sub(r"[^A-Za-z0-9_.-]+", "-", f"{cell.axis}-{cell.value}-{device}")
    return f"{name}:{version[:128]}"
