"""Helps to tell whether two results differ only because their random generators gave other numbers."""

from bisect_env.compare import masks
from bisect_env.compare.criteria import Criteria
from bisect_env.compare.results import MASKABLE, STDOUT, Mask, Results
from bisect_env.model.run import Run


def differing(one: Run, other: Run) -> tuple[str, ...]:
    """The generators that gave the two other draws, or that only one of them used."""
    return tuple(name for name in sorted({*one.draws, *other.draws}) if one.draws.get(name) != other.draws.get(name))


def is_on_a_device(generator: str) -> bool:
    return generator.endswith(".cuda")


def moved(run: Run, again: Run, results: Results, criteria: Criteria) -> Mask:
    """The parts in which two runs of one setup differ."""
    if not any(each.exceeds() for each in results.between(run, again, Mask())):
        return Mask()
    text = results.all_text(run)
    places = masks.varying_places([text, results.all_text(again)], criteria)
    # A coarse number, such as an accuracy beside a loss, may have stayed put by chance.
    lines = {token.line for token in text.tokens if token.place in places}
    mask = Mask(frozenset(places | {token.place for token in text.tokens if token.place and token.line in lines}))
    rest = (each.output for each in results.between(run, again, mask) if each.exceeds() and each.kind in MASKABLE)
    return Mask(mask.places, frozenset(rest))


def also_in(mask: Mask, other: Mask) -> Mask:
    """The outputs of `mask` that `other` has too. Text counts as one, since its lines may wrap in other places."""
    text = {STDOUT} if other.places or STDOUT in other.outputs else set()
    return Mask(mask.places if text else frozenset(), mask.outputs & (other.outputs | text))
