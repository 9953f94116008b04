"""Everything that one command works with, each part made when it is first needed."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from bisect_env import backends
from bisect_env.backends import workspace
from bisect_env.backends.base import Backend, Supplies
from bisect_env.errors import UsageError
from bisect_env.host import bundled, hardware, processes
from bisect_env.host.cache import Cache
from bisect_env.investigate import device, fetching
from bisect_env.investigate import question as questions
from bisect_env.investigate.question import Question
from bisect_env.model import codec
from bisect_env.model.environment import Installation, Target
from bisect_env.model.finding import Device
from bisect_env.resolve.frozen import FilePlanner
from bisect_env.resolve.plan import Planner
from bisect_env.resolve.resolver import Resolver
from bisect_env.resolve.solver import Solver
from bisect_env.store import Store
from bisect_env.supply import sources
from bisect_env.supply.conda import Conda
from bisect_env.supply.index import Index
from bisect_env.supply.packages import Packages
from bisect_env.supply.uv import Uv
from bisect_env.trials.locks import Locks
from bisect_env.trials.runner import Runner


@contextlib.contextmanager
def open_bench(question: Question, tell: Callable[[str], None], *, planning: bool = False) -> Iterator["Bench"]:
    """`planning`: nothing will run, so the GPU need not be here."""
    with contextlib.ExitStack() as held:
        yield Bench(question, tell, planning, held)


class Bench:
    def __init__(self, question: Question, tell: Callable[[str], None], planning: bool, held: contextlib.ExitStack):
        self.notes: list[str] = []
        self._tell = tell
        self._held = held
        self.cache = held.enter_context(Cache())
        self.sources = sources.configure(question.settings, self.cache.downloads)
        self.index = Index(self.sources, self.cache)
        self._uv = Uv(self.sources, self.cache)
        self.inherited = _describe(question.settings.inherit) if question.settings.inherit else None
        self.question = questions.complete(question, self._exists, self.note)
        self.settings = self.question.settings
        self.gpu = (device.to_plan_for if planning else device.to_run_on)(self.question, tell)
        packages = Packages(
            self._uv, self.cache, self.settings.cache_size, always_compile=self.settings.metric is not None
        )
        conda = Conda(self.sources, self.cache)
        self.supplies = Supplies(
            self.settings,
            question.catalog,
            self.cache,
            self.sources,
            conda,
            packages,
            self.inherited,
            self.gpu,
            self.note,
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self._tell(text)

    @property
    def device(self) -> Device:
        return Device(self.gpu.kind, self.gpu.name) if self.gpu else Device("cpu", hardware.cpu_name())

    @cached_property
    def backend(self) -> Backend:
        return self._held.enter_context(contextlib.closing(backends.start(self.supplies)))

    @cached_property
    def store(self) -> Store:
        return self._held.enter_context(contextlib.closing(Store(self.cache.store)))

    @cached_property
    def locks(self) -> Locks:
        return Locks(self.resolver(self.backend.target), self.backend, self.store, self.supplies)

    @cached_property
    def runner(self) -> Runner:
        """It has a copy of the probe, so that an edit in mid-search cannot pass for a change in a version."""
        folder = self._held.enter_context(self.cache.scratch())
        self.question = replace(self.question, probe=workspace.snapshot(self.question.probe, folder))
        probe, started = fetching.with_downloads(self)
        self.question = replace(self.question, probe=probe)
        runner = Runner(probe, self.backend, self.store, self.supplies)
        runner.started += started
        return runner

    def planner(self, target: Target) -> Planner | FilePlanner:
        question = self.question
        kind = FilePlanner if question.compares_files else Planner
        return kind(
            self.settings, question.catalog, self.index, target, question.probe.oldest_python, self.gpu, self.inherited
        )

    def resolver(self, target: Target) -> Resolver:
        return Resolver(Solver(self._uv, self.cache, target), self.index, self.question.catalog, target)

    def likely_target(self, *, in_image: bool) -> Target:
        """The backend's target, as far as it can be told with no engine."""
        host, glibc = hardware.target(), self.question.catalog.images.glibc
        base = backends.base_image(self.settings, self.question.catalog)
        if self.inherited:
            return self.inherited.target
        if in_image or self.settings.backend == "docker" or (self.settings.backend == "auto" and base in glibc):
            return replace(host, glibc=glibc.get(base, glibc["other"]))
        return host

    def _exists(self, name: str) -> bool:
        installed = self.inherited and any(each.name == name for each in self.inherited.distributions)
        return bool(installed or self.index.releases(name))


def _describe(python: str) -> Installation:
    executable = shutil.which(os.path.expanduser(python))
    if executable is None:
        raise UsageError(
            f"--inherit: there is no program {python}", 'Name a Python, as with --inherit "$(which python3)".'
        )
    done = processes.run([os.path.abspath(executable), "-E", "-B", bundled.GUEST / "describe.py"])
    try:
        return codec.loads(Installation, done.stdout)
    except ValueError:
        raise UsageError(f"--inherit: {python} is not a working Python 3.5 or later: {done.stderr[-300:]}") from None
