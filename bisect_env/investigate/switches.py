"""Which switches make a symptom go away: the user's `--try`, and those of the frameworks that are installed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from bisect_env.investigate.axis_search import AxisSearch
from bisect_env.investigate.experiment import RUNS_TO_CLEAR_A_STEADY_FAULT, Experiment
from bisect_env.investigate.faults import Fault
from bisect_env.model.run import Labelled, Setup
from bisect_env.search.subset import Answer
from bisect_env.settings import values

Switched = Callable[[Setup], Setup]


def try_switches(search: AxisSearch, fault: Fault) -> Iterator[tuple[str, Answer]]:
    bad = search.setups[fault.bad]
    switches = dict(_switches(search, bad))
    search.sampler.run_ahead([switched(bad) for switched in switches.values()], RUNS_TO_CLEAR_A_STEADY_FAULT)
    for name, switched in switches.items():
        answer = _answer(search, fault, name, switched)
        search.sampler.watcher.say(f"{search.label(fault.bad)} with {name}: {answer.replace('-', ' ')}")
        yield name, answer


def cures(answers: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for name, answer in answers.items() if answer == Answer.CURED)


def _answer(search: AxisSearch, fault: Fault, name: str, switched: Switched) -> Answer:
    def at(position: int) -> Labelled:
        return f"{search.label(position)} with {name}", switched(search.setups[position])

    experiment = Experiment(search, fault, new_environments=False)
    answer = experiment.answer(at(fault.bad))
    if answer == Answer.STILL_BAD and fault.good is not None and experiment.gives_a_third_result(at(fault.bad)):
        # The switch changes the result itself, as dropout=0 does. It is a cure if the two sides then agree.
        return experiment.answer(at(fault.bad), baseline=at(fault.good))
    return answer


def _switches(search: AxisSearch, bad: Setup) -> Iterator[tuple[str, Switched]]:
    session = search.sampler.session
    for text in session.settings.try_:
        name, _, value = text.partition("=")
        yield text, _switch(env={name: value}) if name.isupper() else _switch(params={name: values.literal(value)})
    in_force = {**session.settings.env, **bad.env}
    catalog, lock = session.question.catalog, bad.lock
    # An inherited installation may hold frameworks that the probe never loads.
    idle = {name for name in lock.inherited if lock.frameworks and catalog.framework_of(name)} - set(lock.frameworks)
    used = {name: version for name, version in lock.versions.items() if name not in idle}
    for own in catalog.switches(used, session.device.kind):
        changes_something = own.after_import or not own.env.items() <= in_force.items()
        if changes_something and own.name not in session.settings.try_:
            yield own.name, _switch(env=own.env, after_import=own.after_import)


def _switch(**added: object) -> Switched:
    return lambda setup: replace(setup, **{part: getattr(setup, part) | more for part, more in added.items()})
