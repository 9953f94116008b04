"""Which switches make a symptom go away: the user's `--try`, and those of the frameworks that are installed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.searching.answer import Answer
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.investigate.searching.experiment import RUNS_TO_CLEAR_A_STEADY_FAULT, Experiment
from bisect_env.model.finding import Device
from bisect_env.model.run import Labelled, Setup
from bisect_env.search.subset import Effect, cured
from bisect_env.settings import values
from bisect_env.settings.catalog import Catalog
from bisect_env.settings.schema import Settings

Switched = Callable[[Setup], Setup]


def with_cures(answer: Answer, device: Device) -> Answer:
    located = []
    for each in answer.located:
        tried = _tried(each.search, each.fault, device) if each.is_certain else {}
        located.append(replace(each, boundary=replace(each.boundary, cured_by=cured(tried), tried=tried)))
    return replace(answer, located=located, tried=_tried(answer.search, answer.fault, device) if answer.fault else {})


def _tried(search: AxisSearch, fault: Fault, device: Device) -> dict[str, str]:
    """Tries each switch. If the search is stopped meanwhile, the effects that are known by then are kept."""
    tried: dict[str, str] = {}
    if search.sampler.budget.allows_more:
        with search.sampler.budget.until_stopped("The search for cures"):
            tried.update(_try_each(search, fault, device))
    return tried


def _try_each(search: AxisSearch, fault: Fault, device: Device) -> Iterator[tuple[str, Effect]]:
    bad = search.setups[fault.bad]
    switches = dict(_switches(search.sampler.settings, search.sampler.catalog, bad, device))
    search.sampler.run_ahead([switched(bad) for switched in switches.values()], RUNS_TO_CLEAR_A_STEADY_FAULT)
    for name, switched in switches.items():
        answer = _answer(search, fault, name, switched)
        search.sampler.watcher.say(f"{search.label(fault.bad)} with {name}: {answer.replace('-', ' ')}")
        yield name, answer


def _answer(search: AxisSearch, fault: Fault, name: str, switched: Switched) -> Effect:
    def at(position: int) -> Labelled:
        return f"{search.label(position)} with {name}", switched(search.setups[position])

    experiment = Experiment(search, fault, new_environments=False)
    answer = experiment.answer(at(fault.bad))
    if answer == Effect.STILL_BAD and fault.good is not None and experiment.gives_a_third_result(at(fault.bad)):
        # The switch changes the result itself, as dropout=0 does. It is a cure if the two sides then agree.
        return experiment.answer(at(fault.bad), baseline=at(fault.good))
    return answer


def _switches(settings: Settings, catalog: Catalog, bad: Setup, device: Device) -> Iterator[tuple[str, Switched]]:
    for text in settings.try_:
        name, _, value = text.partition("=")
        yield text, _switch(env={name: value}) if name.isupper() else _switch(params={name: values.literal(value)})
    in_force = {**settings.env, **bad.env}
    lock = bad.lock
    # An inherited installation may hold frameworks that the probe never loads.
    idle = {name for name in lock.inherited if lock.frameworks and catalog.framework_of(name)} - set(lock.frameworks)
    used = {name: version for name, version in lock.versions.items() if name not in idle}
    for own in catalog.switches(used, device.kind):
        changes_something = own.after_import or not own.env.items() <= in_force.items()
        if changes_something and own.name not in settings.try_:
            yield own.name, _switch(env=own.env, after_import=own.after_import)


def _switch(**added: object) -> Switched:
    return lambda setup: replace(setup, **{part: getattr(setup, part) | more for part, more in added.items()})
