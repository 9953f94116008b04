"""Runs the probe with a record of its calls, and says where two such runs part."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bisect_env.code import divergence, traces
from bisect_env.code.definitions import Module
from bisect_env.code.divergence import Mismatch, Slot
from bisect_env.code.traces import Trace
from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.finding import Divergence
from bisect_env.model.run import Mode, Run, Setup

_SHARE_OF_THE_ERROR, _LARGEST_IGNORED = 0.01, 1e-3
_MOST_FRAMES = 40


@dataclass(frozen=True)
class Traced:
    run: Run
    trace: Trace


class Tracing:
    def __init__(self, search: AxisSearch, fault: Fault, packages: Sequence[str]) -> None:
        self._search, self._packages = search, tuple(packages)
        self._modules: dict[str, Module] = {}
        self._noise: set[Slot] = set()
        difference, modes = fault.shown.differences.get(fault.symptom), fault.shown.sample.modes
        against = difference.against if difference else ""
        self.mode = next((each for each in modes if against.startswith(f"{each.label} against")), modes[-1])
        """The one in which the fault shows."""
        error = difference.rel_error if difference else None
        self._least = min(_SHARE_OF_THE_ERROR * (error or 0), _LARGEST_IGNORED)

    def of(self, *wanted: tuple[Setup, Mode]) -> list[Traced]:
        """Raises Untestable."""
        sampler = self._search.sampler
        sampler.watcher.doing(f"tracing the calls into {', '.join(self._packages)}")
        with ThreadPoolExecutor(sampler.width) as pool:
            started = [pool.submit(sampler.run_once, replace(one, traced=self._packages), mode) for one, mode in wanted]
        runs = (each.result().base for each in started)
        return [
            Traced(run, traces.read(bytes(sampler.read(run.trace)) if run.trace else b"", self._modules))
            for run in runs
        ]

    def again(self, mode: Mode) -> Mode:
        return replace(mode, copy=mode.copy + 1)

    def learn_noise(self, one: Traced, again: Traced) -> None:
        """What differs between two runs of one setup, such as a time or an unseeded draw, is no lead."""
        self._noise |= {each.slot for each in divergence.mismatches(one.trace, again.trace)}

    def caused_by_the_cure(self, good: Traced, cured: Traced, bad: Traced) -> list[Mismatch]:
        """Where the cured side differs from the bad one and is like the good one. A clock differs from both."""
        elsewhere = {each.slot for each in divergence.mismatches(good.trace, cured.trace, least=self._least)}
        return [each for each in self.mismatches(cured, bad) if each.slot not in elsewhere]

    def differ(self, expected: Traced, actual: Traced) -> bool:
        one, other = expected.run, actual.run
        if (one.exit_code, one.signal) != (other.exit_code, other.signal):
            return True
        return self._search.evidence.first_difference(one, other) is not None

    def mismatches(self, expected: Traced, actual: Traced) -> list[Mismatch]:
        """None count unless the two runs end differently: a flaky fault may have stayed away, or tracing hid it."""
        if not self.differ(expected, actual):
            return []
        return divergence.mismatches(expected.trace, actual.trace, least=self._least, noise=self._noise)


def described(found: Mismatch | None, trace: Trace) -> Divergence | None:
    if found is None:
        return None
    stack, name = found.call.stack, found.slot[0]
    callers = [each for call in stack[1:] if (each := trace.name(call)) and each != name]
    layer = next((call.layer for call in stack if call.layer), None)
    way = tuple(f"{trace.name(call) or '?'} in {call.file}" for call in stack[:_MOST_FRAMES][::-1])
    return Divergence(found.call.file, name, found.what, next(iter(callers), None), layer, found.is_a_result, way)
