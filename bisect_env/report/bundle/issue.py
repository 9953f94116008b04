"""issue.md: a vendor's form, filled with what was measured and nothing else."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bisect_env.report.bundle import markdown, steps, story
from bisect_env.report.bundle.contents import Draft
from bisect_env.report.bundle.dossier import Half
from bisect_env.report.bundle.markdown import listed, span, word
from bisect_env.report.bundle.verdict import Verification
from bisect_env.settings.catalog import Catalog

MOST_BYTES = 65_000
"""GitHub takes 65,536 characters."""
UNKNOWN = "not measured"
_MOST_FILES_NAMED = 5
_NO_GPU = "none (it ran on the CPU)"


@dataclass(frozen=True)
class _Room:
    """Characters for each piece of its kind."""

    code: int
    log: int


_ROOMS = (_Room(55_000, 6000), _Room(55_000, 1500), _Room(45_000, 500), _Room(0, 3000), _Room(0, 300))


def write(draft: Draft, catalog: Catalog, verification: Verification | None) -> str:
    text = ""
    for room in _ROOMS:
        text = _Form(draft, catalog, verification, room).filled()
        if len(text.encode()) <= MOST_BYTES:
            return text
    return text.encode()[:MOST_BYTES].decode(errors="ignore")


class _Form:
    def __init__(self, draft: Draft, catalog: Catalog, verification: Verification | None, room: _Room) -> None:
        self._draft, self._dossier, self._script = draft, draft.dossier, draft.script
        self._catalog, self._verification, self._room = catalog, verification, room
        self._maker = catalog.vendors.get(draft.vendor or "")
        self._form = self._maker.form if self._maker and self._maker.form else catalog.plain_form
        self._facts = self._dossier.bad.runs[draft.script.check.leg].run.facts

    def filled(self) -> str:
        fields = self._fields()

        def fill(match: re.Match[str]) -> str:
            if match[2]:
                return self._version(match[2]) if match[1] == "version" else self._reported(match[2])
            return fields[match[1]]() if match[1] in fields else UNKNOWN

        sections = [
            f"### {heading}\n\n{re.sub(r'[{]([a-z-]+)(?::([^{}]+))?[}]', fill, text).strip()}"
            for heading, text in self._form.items()
        ]
        return markdown.paragraphs([f"# {markdown.sentence(story.title(self._dossier))}", *sections]) + "\n"

    def _fields(self) -> Mapping[str, Callable[[], str]]:
        dossier, check, gpu = self._dossier, self._script.check, self._dossier.bad.lock.gpu
        difference = dossier.exhibit.difference
        on_numbers = self._maker.on_numbers if self._maker else ""
        packages = dossier.bad.lock.packages
        return {
            "description": lambda: story.description(
                dossier, check, self._catalog, on_numbers, "".join(self._form.values())
            ),
            "current": lambda: story.current(dossier),
            "expected": lambda: story.expected(dossier, check),
            "steps": self._steps,
            "logs": self._logs,
            "report": self._reports,
            "packages": self._packages,
            "environment": lambda: markdown.paragraphs(
                [self._machine(), self._reports(), *self._others(), self._packages()]
            ),
            "issue-type": lambda: "Performance" if check.is_cost else "Bug",
            "nightly": self._nightly,
            "source": lambda: (
                UNKNOWN
                if dossier.bad.lock.inherited
                else "source"
                if any(each.from_source and self._is_its(each.name) for each in packages)
                else "binary"
            ),
            "relative-error": lambda: f"{difference.rel_error:.2g}" if difference and difference.rel_error else UNKNOWN,
            "os": lambda: self._fact("platform"),
            "python": lambda: self._fact("python"),
            "cpu": lambda: word(dossier.case.cpu) if dossier.case.cpu else UNKNOWN,
            "gpu": lambda: self._on_a_gpu(f"{word(dossier.finding.device.name)} (memory {UNKNOWN})"),
            "architecture": lambda: self._on_a_gpu(word(gpu.architecture) if gpu and gpu.architecture else UNKNOWN),
            **{
                name: lambda name=name: self._on_a_gpu(self._fact(name)) for name in ("cuda", "cudnn", "rocm", "driver")
            },
        }

    def _is_its(self, package: str) -> bool:
        return self._catalog.vendor_of(package) == self._draft.vendor

    def _fact(self, name: str) -> str:
        found = (each.run.facts.get(name) for each in self._dossier.bad.runs)
        return word(known) if (known := self._facts.get(name) or next(filter(None, found), None)) else UNKNOWN

    def _on_a_gpu(self, text: str) -> str:
        return _NO_GPU if self._dossier.finding.device.kind == "cpu" else text

    def _version(self, package: str) -> str:
        names = [package, *sorted(self._catalog.alternatives(package))]
        found = [
            next((half.versions[name] for name in names if name in half.versions), None)
            for half in self._dossier.halves
        ]
        good, bad = (word(each) if each else "not installed" for each in (found[0], found[-1]))
        return bad if good == bad else f"{bad} (good side: {good})"

    def _reported(self, key: str) -> str:
        found = re.search(rf"(?m)^{re.escape(key)}: *(.+)", self._report_of(self._dossier.bad) or "")
        return word(found[1]) if found else UNKNOWN

    def _nightly(self) -> str:
        """Only a run on one counts."""
        found = [
            (name, version)
            for name, version in self._dossier.bad.versions.items()
            if "nightly" in name and self._is_its(name)
        ]
        return f"yes, with {span(' '.join(found[0]))}" if found else "not tested"

    def _steps(self) -> str:
        draft, probe = self._draft, self._dossier.case.probe
        fits = len(self._script.text) <= self._room.code
        shown = ["Save this as `repro.py`:", markdown.block(self._script.text, "python")]
        parts = shown if fits else ["`repro.py` is too long for this page. It is in the attached bundle."]
        others = {name for name in draft.beside if name != "repro.py"}
        own = f"data/{self._script.check.tests[0].partition('::')[0] if self._script.check.tests else probe.script}"
        if own in others and len(self._script.text) + len(draft.beside[own]) <= self._room.code:
            others.remove(own)
            parts += [f"And this as {span(own)}:", markdown.block(draft.beside[own].decode(errors="replace"), "python")]
        if len(others) > _MOST_FILES_NAMED or self._script.files.keys() & others:
            others = {"".join(name.partition("/")[:2]) for name in others}
        if others:
            parts.append(f"It also needs these from the attached bundle: {listed(map(span, sorted(others)))}.")
        limits = markdown.bullets(steps.limits(self._dossier, self._script))
        return markdown.paragraphs(
            [*parts, "Then:", steps.commands(self._dossier, self._script), limits, self._verified()]
        )

    def _verified(self) -> str:
        if self._verification is None:
            return "The search ran the computation in these environments. `repro.py` itself has not been run."
        return self._verification.in_words()

    def _logs(self) -> str:
        parts = []
        for half in self._dossier.halves[::-1]:
            tried = self._verification and self._verification.sides.get(half.name)
            seen = half.runs[self._script.check.leg]
            text = tried.output if tried and tried.status is not None else seen.text("stdout") + seen.text("stderr")
            what = "`repro.py`" if tried and tried.status is not None else "The computation"
            heading = f"{what} with {word(story.release(self._dossier, half.name))}"
            parts.append(
                f"{heading}:\n\n{markdown.log(text, self._room.log)}" if text.strip() else f"{heading} printed nothing."
            )
        return markdown.paragraphs(parts)

    def _machine(self) -> str:
        dossier, fields = self._dossier, self._fields()
        names = {"os": "OS", "python": "Python", "cpu": "CPU", "gpu": "GPU"}
        names |= {
            "cuda": {"cuda": "CUDA", "cudnn": "cuDNN", "driver": "Driver"},
            "rocm": {"rocm": "ROCm", "driver": "Driver"},
        }.get(dossier.finding.device.kind, {})
        return markdown.bullets(f"{label}: {fields[name]()}" for name, label in names.items())

    def _report_of(self, half: Half) -> str | None:
        return self._draft.reports[half.name].get(self._draft.vendor or "")

    def _reports(self) -> str:
        if not (self._maker and self._maker.report):
            return ""
        bad, title = self._report_of(self._dossier.bad), self._maker.title
        if bad is None:
            return f"The environment report for {title} was not collected."
        good = self._dossier.good and self._report_of(self._dossier.good)
        return markdown.paragraphs([
            f"The environment report for {title}, on the bad side:",
            markdown.log(bad, self._room.log),
            markdown.folded("On the good side", markdown.log(good, self._room.log)) if good and good != bad else None,
        ])  # fmt: skip

    def _others(self) -> list[str]:
        """Reports of the other vendors in the environment, such as Keras's backend."""
        found = {name: text for name, text in self._draft.reports["bad"].items() if name != self._draft.vendor}
        return [
            markdown.folded(f"The report for {self._catalog.vendors[name].title}", markdown.log(text, self._room.log))
            for name, text in found.items()
        ]

    def _packages(self) -> str:
        text = "\n".join(f"{name}=={version}" for name, version in sorted(self._dossier.bad.lock.versions.items()))
        return markdown.folded("Packages on the bad side", markdown.log(text, self._room.log))
