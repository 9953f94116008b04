"""issue.md: a vendor's form, filled with what was measured and nothing else."""

import re
from dataclasses import dataclass

from bisect_env.compare.endings import headline
from bisect_env.report.bundle import description, instructions, markdown
from bisect_env.report.bundle.contents import Bundle
from bisect_env.report.bundle.disclosure import LOGS
from bisect_env.report.bundle.markdown import code, listed, word
from bisect_env.report.bundle.verify import Verification
from bisect_env.settings.catalog import Catalog

MOST_BYTES = 65_000
"""GitHub takes 65,536 characters."""
_UNKNOWN = "not measured"
_MOST_FILES_NAMED = 5
_PLACEHOLDER = re.compile(r"\{([a-z-]+)(?::([^{}]+))?\}")
_VERDICT = re.compile(r"(?m)^(?:Reproduced: .*|Not reproduced|Measured: \S+)$")
_MACHINE_LABELS = {"os": "OS", "python": "Python", "cpu": "CPU", "gpu": "GPU"}
_GPU_LABELS = {
    "cuda": {"cuda": "CUDA", "cudnn": "cuDNN", "driver": "Driver"},
    "rocm": {"rocm": "ROCm", "driver": "Driver"},
}


@dataclass(frozen=True)
class _Budget:
    """Characters for the code in all, and for each log."""

    code: int
    log: int


_BUDGETS = (_Budget(55_000, 6000), _Budget(55_000, 1500), _Budget(45_000, 500), _Budget(0, 3000), _Budget(0, 300))


def text(bundle: Bundle, catalog: Catalog, verification: Verification | None) -> str:
    """Shortens logs and code step by step, until the issue fits the tracker's limit."""
    for budget in _BUDGETS:
        filled = _Form(bundle, catalog, verification, budget).filled()
        if len(filled.encode()) <= MOST_BYTES:
            break
    return filled.encode()[:MOST_BYTES].decode(errors="ignore")


class _Form:
    def __init__(self, bundle: Bundle, catalog: Catalog, verification: Verification | None, budget: _Budget) -> None:
        self._bundle, self._catalog, self._verification, self._budget = bundle, catalog, verification, budget
        self._fault, self._repro = bundle.fault, bundle.repro
        self._vendor = catalog.vendors.get(bundle.vendor or "")
        self._form = self._vendor.form if self._vendor and self._vendor.form else catalog.plain_form

    def filled(self) -> str:
        fields = self._fields()

        def fill(match: re.Match[str]) -> str:
            name, argument = match.groups()
            if argument:
                return self._version(argument) if name == "version" else self._reported(argument)
            return fields.get(name, _UNKNOWN)

        title = f"# {markdown.sentence(description.title(self._fault))}"
        sections = (f"### {heading}\n\n{_PLACEHOLDER.sub(fill, body).strip()}" for heading, body in self._form.items())
        return markdown.paragraphs([title, *sections]) + "\n"

    def _fields(self) -> dict[str, str]:
        fault, check, difference = self._fault, self._repro.check, self._fault.reproduction.difference
        machine, report, packages = self._machine(), self._vendor_report(), self._packages()
        labels = _MACHINE_LABELS | _GPU_LABELS.get(fault.finding.device.kind, {})
        summary = markdown.bullets(f"{label}: {machine[name]}" for name, label in labels.items())
        behaviour = {"current": description.current(fault), "expected": description.expected(fault, check)}
        # What the form has no place for goes into the description.
        unplaced = [part for name, part in behaviour.items() if f"{{{name}}}" not in "".join(self._form.values())]
        on_numbers = self._vendor.on_numbers if self._vendor else ""
        return {
            **behaviour,
            **machine,
            "description": description.account(fault, unplaced, self._catalog, on_numbers),
            "steps": self._steps(),
            "logs": self._logs(),
            "report": report,
            "packages": packages,
            "environment": markdown.paragraphs([summary, report, *self._other_reports(), packages]),
            "issue-type": "Performance" if check.is_cost else "Bug",
            "nightly": self._nightly(),
            "source": self._source_or_binary(),
            "relative-error": f"{difference.rel_error:.2g}" if difference and difference.rel_error else _UNKNOWN,
        }

    def _machine(self) -> dict[str, str]:
        """Gives the form's fields for the machine that the bad side ran on."""
        fault, gpu = self._fault, self._fault.bad.lock.gpu
        of_the_gpu = {
            "gpu": f"{word(fault.finding.device.name)} (memory {_UNKNOWN})",
            "architecture": word(gpu.architecture) if gpu and gpu.architecture else _UNKNOWN,
            **{name: self._fact(name) for name in ("cuda", "cudnn", "rocm", "driver")},
        }
        if fault.finding.device.kind == "cpu":
            of_the_gpu = dict.fromkeys(of_the_gpu, "none (it ran on the CPU)")
        cpu = word(fault.case.cpu) if fault.case.cpu else _UNKNOWN
        return {"os": self._fact("platform"), "python": self._fact("python"), "cpu": cpu, **of_the_gpu}

    def _fact(self, name: str) -> str:
        """Prefers the fact of the mode that repro.py checks, and otherwise takes any mode's."""
        runs = self._fault.bad.runs
        for run in (runs[self._repro.check.mode], *runs):
            if value := run.record.facts.get(name):
                return word(value)
        return _UNKNOWN

    def _version(self, package: str) -> str:
        names = [package, *sorted(self._catalog.alternatives(package))]
        shown = [
            next((word(side.versions[name]) for name in names if name in side.versions), "not installed")
            for side in self._fault.sides
        ]
        good, bad = shown[0], shown[-1]
        return bad if good == bad else f"{bad} (good side: {good})"

    def _reported(self, key: str) -> str:
        found = re.search(rf"(?m)^{re.escape(key)}: *(.+)", self._report_of("bad") or "")
        return word(found[1]) if found else _UNKNOWN

    def _is_the_vendors(self, package: str) -> bool:
        return self._catalog.vendor_of(package) == self._bundle.vendor

    def _nightly(self) -> str:
        for name, version in self._fault.bad.versions.items():
            if "nightly" in name and self._is_the_vendors(name):
                return f"yes, with {code(f'{name} {version}')}"
        boundary = self._fault.boundary
        if boundary and boundary.code and boundary.code.nightlies and not self._fault.is_a_fix:
            return f"yes, with {code(boundary.code.nightlies[-1])}"
        return "not tested"

    def _source_or_binary(self) -> str:
        lock = self._fault.bad.lock
        if lock.inherited:
            return _UNKNOWN
        was_built = any(each.from_source and self._is_the_vendors(each.name) for each in lock.packages)
        return "source" if was_built else "binary"

    def _steps(self) -> str:
        unverified = "The search ran the computation in these environments. `repro.py` itself has not been run."
        return markdown.paragraphs([
            *self._listings(),
            "Then:",
            instructions.commands(self._fault, self._repro),
            markdown.bullets(instructions.caveats(self._fault, self._repro)),
            self._verification.summary() if self._verification else unverified,
        ])  # fmt: skip

    def _listings(self) -> list[str]:
        """The probe's script and repro.py as far as they fit, and the names of the other inputs."""
        repro, inputs = self._repro, dict(self._bundle.inputs)
        room = self._budget.code - len(repro.text)
        if room >= 0:
            parts = ["Save this as `repro.py`:", markdown.block(repro.text, "python")]
        else:
            parts = ["`repro.py` is too long for this page. It is in the attached bundle."]
        tests = repro.check.tests
        script = f"data/{tests[0].partition('::')[0] if tests else self._fault.case.probe.script}"
        if script in inputs and len(inputs[script]) <= room:
            source = inputs.pop(script).decode(errors="replace")
            # The script is what calls the library, so it comes first, and repro.py only runs and checks it.
            harness = markdown.folded("repro.py runs it and checks the result", markdown.paragraphs(parts))
            parts = [f"Save this as {code(script)}:", markdown.block(source, "python"), harness]
        names = set(inputs)
        if len(names) > _MOST_FILES_NAMED or repro.files:
            names = {"".join(name.partition("/")[:2]) for name in names}  # only the top folders
        if names:
            parts.append(f"It also needs these from the attached bundle: {listed(map(code, sorted(names)))}.")
        return parts

    def _logs(self) -> str:
        """What repro.py printed, where it was verified, and else what the search's run did.

        Unless logs are included, only the verdict and the traceback are shown.
        """
        parts = []
        for side in reversed(self._fault.sides):
            verified = self._verification.sides[side.name] if self._verification else None
            run, disclosure = side.runs[self._repro.check.mode], self._fault.disclosure
            was_run = verified is not None and verified.status is not None
            what = "`repro.py`" if was_run else "The computation"
            printed = verified.output if verified and was_run else run.text("stdout") + run.text("stderr")
            if not disclosure.has(LOGS):
                raised = run.record.raised
                printed = disclosure.quote("\n".join(_VERDICT.findall(printed)) if was_run else "")
                if raised:
                    printed = f"{disclosure.traceback(raised.traceback)}{disclosure.quote(headline(raised))}\n{printed}"
            heading = f"{what} with {word(description.release(self._fault, side))}"
            if printed.strip():
                parts.append(f"{heading}:\n\n{self._log(printed)}")
            elif disclosure.has(LOGS):
                parts.append(f"{heading} printed nothing.")
        lacking = "" if self._fault.disclosure.has(LOGS) else "The script's own output is not included."
        return markdown.paragraphs([*parts, lacking])

    def _report_of(self, side: str) -> str | None:
        return self._bundle.reports.get(side, {}).get(self._bundle.vendor or "")

    def _vendor_report(self) -> str:
        if not (self._vendor and self._vendor.report):
            return ""
        good, bad = self._report_of("good"), self._report_of("bad")
        if bad is None:
            return f"The environment report for {self._vendor.title} was not collected."
        return markdown.paragraphs([
            f"The environment report for {self._vendor.title}, on the bad side:",
            self._log(bad),
            markdown.folded("On the good side", self._log(good)) if good and good != bad else None,
        ])  # fmt: skip

    def _other_reports(self) -> list[str]:
        """Adds the reports of the other vendors in the environment, such as that of Keras's backend."""
        return [
            markdown.folded(f"The report for {self._catalog.vendors[name].title}", self._log(report))
            for name, report in self._bundle.reports["bad"].items()
            if name != self._bundle.vendor
        ]

    def _packages(self) -> str:
        pins = (f"{name}=={version}" for name, version in sorted(self._fault.bad.lock.versions.items()))
        return markdown.folded("Packages on the bad side", self._log("\n".join(pins)))

    def _log(self, content: str) -> str:
        return markdown.log(content, self._budget.log)
