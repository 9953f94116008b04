"""Which switches make a symptom go away: the user's `--try`, and those of the frameworks that are installed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from bisect_env.investigate.boundaries import Fault
from bisect_env.investigate.experiment import RUNS_TO_CLEAR_A_STEADY_FAULT, Experiment
from bisect_env.investigate.track import Track
from bisect_env.model.run import Setup
from bisect_env.search.subset import Answer
from bisect_env.settings import values

Switched = Callable[[Setup], Setup]


def try_switches(track: Track, fault: Fault) -> Iterator[tuple[str, Answer]]:
    bad = track.setups[fault.bad]
    switches = dict(_switches(track, bad))
    track.lab.run_ahead([switched(bad) for switched in switches.values()], RUNS_TO_CLEAR_A_STEADY_FAULT)
    for name, switched in switches.items():
        answer = _answer(track, fault, name, switched)
        track.lab.watcher.say(f"{track.label(fault.bad)} with {name}: {answer.replace('-', ' ')}")
        yield name, answer


def cures(answers: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for name, answer in answers.items() if answer == Answer.CURED)


def _answer(track: Track, fault: Fault, name: str, switched: Switched) -> Answer:
    def at(position: int) -> tuple[str, Setup]:
        return f"{track.label(position)} with {name}", switched(track.setups[position])

    experiment = Experiment(track, fault, new_environments=False)
    answer = experiment.answer(at(fault.bad))
    if answer == Answer.STILL_BAD and fault.good is not None and experiment.gives_a_third_result(at(fault.bad)):
        # The switch changes the result itself, as dropout=0 does. It is a cure if the two sides then agree.
        return experiment.answer(at(fault.bad), baseline=at(fault.good))
    return answer


def _switches(track: Track, bad: Setup) -> Iterator[tuple[str, Switched]]:
    bench = track.lab.bench
    for text in bench.settings.try_:
        name, _, value = text.partition("=")
        yield text, _switch(env={name: value}) if name.isupper() else _switch(params={name: values.literal(value)})
    in_force = {**bench.settings.env, **bad.env}
    catalog, lock = bench.question.catalog, bad.lock
    # An inherited installation may hold frameworks that the probe never loads.
    idle = {name for name in lock.inherited if lock.frameworks and catalog.framework_of(name)} - set(lock.frameworks)
    used = {name: version for name, version in lock.versions.items() if name not in idle}
    for own in catalog.switches(used, bench.device.kind):
        changes_something = own.after_import or not own.env.items() <= in_force.items()
        if changes_something and own.name not in bench.settings.try_:
            yield own.name, _switch(env=own.env, after_import=own.after_import)


def _switch(**added: object) -> Switched:
    return lambda setup: replace(setup, **{part: getattr(setup, part) | more for part, more in added.items()})
