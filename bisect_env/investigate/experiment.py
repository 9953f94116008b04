"""Whether a fault is still there in some other setup."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bisect_env.compare.judge import Reading
from bisect_env.errors import Untestable
from bisect_env.investigate.boundaries import Fault
from bisect_env.investigate.evidence import Evidence
from bisect_env.investigate.track import Track
from bisect_env.model.run import Sample, Setup
from bisect_env.search.subset import Answer

_RUNS_TO_CLEAR_A_STEADY_FAULT = 2
_MOST_RUNS = 200


class Experiment:
    def __init__(self, track: Track, fault: Fault) -> None:
        self._track = track
        self._fault = fault
        self._extra = track.evidence.size
        self._clean_runs = _RUNS_TO_CLEAR_A_STEADY_FAULT
        if fault.rate < 1:
            # Several setups are tried, and one false cure among them names the wrong culprit.
            allowed = (1 - track.goal.confidence) / 4
            self._clean_runs = min(_MOST_RUNS, math.ceil(math.log(allowed) / math.log(1 - max(fault.rate, 0.01))))

    def answer(
        self, label: str, setup: Setup, *, new_environment: bool = True, baseline: Sequence[Sample] = ()
    ) -> Answer:
        """`baseline` stands in for the good side's runs."""
        lab = self._track.lab
        lab.watcher.doing(f"trying {label}")
        while True:
            samples = lab.samples(label, setup, new_environment=new_environment)
            if samples and (answer := self._decide(samples, baseline)):
                return answer
            try:
                lab.run(setup, new_environment=new_environment)
            except Untestable:
                return Answer.REFUSED

    def gives_a_third_result(self, samples: Sequence[Sample]) -> bool:
        """It is bad only in that it differs from the good side, and it differs from the bad side too."""
        evidence = self._with(samples, ())
        if self._extra not in evidence.tested or self._fault.symptom != "values" or self._fault.good is None:
            return False
        known = {reading.group for reading in evidence.tested.get(self._fault.bad, ())}
        return any(each.group not in known and not each.symptoms for each in evidence.tested[self._extra])

    def _with(self, samples: Sequence[Sample], baseline: Sequence[Sample]) -> Evidence:
        known = self._track.evidence
        added = {self._extra: samples} | ({self._extra + 1: baseline} if baseline else {})
        return replace(known, size=known.size + len(added), samples={**known.samples, **added})

    def _decide(self, samples: Sequence[Sample], baseline: Sequence[Sample]) -> Answer | None:
        """None: another run is needed."""
        evidence, symptom = self._with(samples, baseline), self._fault.symptom
        good = self._extra + 1 if baseline else self._fault.good
        if self._extra not in evidence.tested or (good is not None and good not in evidence.tested):
            return Answer.REFUSED
        if self._extra in evidence.judgement.wanted and symptom == "metric" and len(samples) < _MOST_RUNS:
            return None
        readings = evidence.tested[self._extra]
        if self._shows(readings, None if good is None else evidence.usual(good)):
            return Answer.STILL_BAD
        # What ends early in another way may never have reached the fault.
        expected = set() if good is None else set(evidence.usual(good).symptoms)
        if any(not reading.finished and not set(reading.symptoms) <= expected for reading in readings):
            return Answer.REFUSED
        return Answer.CURED if len(readings) >= self._clean_runs else None

    def _shows(self, readings: Sequence[Reading], clean: Reading | None) -> bool:
        symptom, finished = self._fault.symptom, [reading for reading in readings if reading.finished]
        if symptom == "unstable" and self._scatters(finished):
            return True
        if symptom == "values" and clean is not None:
            # Held to the good side, unless that is right by its reference and this may be right in another way.
            by_itself = clean.bad is False
            return any("values" in each.symptoms if by_itself else each.group != clean.group for each in finished)
        return any(symptom in reading.symptoms for reading in readings)

    def _scatters(self, readings: Sequence[Reading]) -> bool:
        """With no mask on returned values: where they vary on every version, the mask is the fault itself."""
        judge, known = self._track.evidence.judge, self._track.evidence.judgement
        mask = replace(known.learned.mask, outputs=frozenset()) if self._fault.good is None else known.learned.mask
        pairs = (judge.differences(readings[0].sample.base, other.sample.base, mask) for other in readings[1:])
        return any(difference.exceeds(known.noise) for found in pairs for difference in found)
