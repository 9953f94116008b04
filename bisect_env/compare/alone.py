"""What one sample says before it is held against any other: how its processes ended, and what they cost."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

from bisect_env.compare import costs, endings, limits, suite
from bisect_env.compare.criteria import Criteria, Read
from bisect_env.compare.metric import LegCosts
from bisect_env.compare.proof import disproof
from bisect_env.compare.reading import ErrorRule, Reading
from bisect_env.compare.results import Results
from bisect_env.model.finding import Symptom
from bisect_env.model.run import Raised, Run, Sample

_STDERR_TAIL = 4000


@dataclass(frozen=True)
class Alone:
    reading: Reading
    costs: LegCosts = ()
    card: suite.Card | None = None


class Reader:
    def __init__(self, criteria: Criteria, results: Results, read: Read) -> None:
        self._criteria = criteria
        self._results = results
        self._read = read
        self._known: dict[Hashable, Alone] = {}

    def read(self, sample: Sample, errors: ErrorRule) -> Alone:
        key = errors, *map(id, sample.runs), *map(id, sample.baseline)  # the entry keeps them alive, so ids are unique
        if key not in self._known:
            self._known[key] = self._alone(self._held(self._ended(sample, errors)), errors)
        return self._known[key]

    def _alone(self, reading: Reading, errors: ErrorRule) -> Alone:
        sample = reading.sample
        if not reading.finished:
            return Alone(reading)
        card = None
        if any(run.sessions for run in sample.runs):
            card = suite.card(sample, self._criteria, lambda raised: self._is_the_error(raised, errors))
        if not self._criteria.watches("metric"):
            return Alone(reading, (), card)
        try:
            priced = [costs.cost(run, self._criteria, self._read) for run in sample.runs]
        except costs.NoCost as missing:
            return Alone(Reading(sample, str(missing), raised=reading.raised or endings.nothing_to_judge(str(missing))))
        return Alone(reading, [(leg.label, cost) for leg, cost in zip(sample.legs, priced, strict=True)], card)

    def _ended(self, sample: Sample, errors: ErrorRule) -> Reading:
        symptoms: dict[Symptom, str] = {}
        raised, untestable, finished = None, None, True
        for leg, run in zip(sample.legs, sample.runs, strict=True):
            end = self._ending(run)
            detail = f"{end.detail} ({leg.label})" if len(sample.runs) > 1 else end.detail
            if end.kind == "clean":
                continue
            raised = raised or (run.raised if end.kind == "error" else endings.lack_of_tests(run, end))
            if end.kind != "untestable" and self._counts(end.kind, run, errors):
                symptoms.setdefault(end.kind, detail)
                finished = False
            elif end.kind != "exit" or not self._has_result_despite_exit(run):
                untestable = untestable or detail
        if untestable and not symptoms:
            return Reading(sample, untestable, raised=raised)
        known = {output.name for output in sample.base.reference}
        has_references = bool(known) and all(output.name in known for output in sample.base.outputs)
        return Reading(sample, symptoms=symptoms, raised=raised, finished=finished, has_references=has_references)

    def _held(self, reading: Reading) -> Reading:
        """To `--bad-if`."""
        if not (reading.finished and self._criteria.bad_if):
            return reading
        sample = reading.sample
        held = [limits.hold(run, self._criteria, self._read) for run in sample.runs]
        for leg, each in zip(sample.legs, held, strict=True):
            if each.bad:
                return replace(reading, symptoms={"values": each.bad + f" ({leg.label})" * (len(held) > 1)})
        if unknown := next((each.unknown for each in held if each.unknown), None):
            return Reading(sample, unknown, raised=endings.nothing_to_judge(unknown))
        return replace(reading, vouched=held[-1].good)

    def _ending(self, run: Run) -> endings.Ending:
        if reason := disproof(run):
            return endings.Ending("untestable", reason)
        tail = self._read(run.stderr)[-_STDERR_TAIL:] if run.signal or run.sessions else b""
        return endings.ending(run, bytes(tail).decode(errors="replace"))

    def _counts(self, kind: Symptom, run: Run, errors: ErrorRule) -> bool:
        if not self._criteria.watches(kind):
            return False
        return kind != "error" or run.raised is None or self._is_the_error(run.raised, errors)

    def _is_the_error(self, raised: Raised, errors: ErrorRule) -> bool:
        if self._criteria.match is not None:
            return bool(re.search(self._criteria.match, raised.traceback))
        if errors.signatures:
            return endings.signature(raised) in errors.signatures
        return (self._criteria.check == "error" or errors.any_unless_import) and raised.origin != "environment"

    def _has_result_despite_exit(self, run: Run) -> bool:
        """With another symptom picked, a deliberate exit is an ordinary end, unless it cut short what is compared."""
        return self._criteria.check in ("crash", "hang", "error") or (
            run.raised is None and (bool(run.outputs) or not self._results.printed(run).is_blank)
        )
