"""Adds the pin to a finding: one for each side, where nothing says which is right."""

from collections.abc import Sequence
from dataclasses import replace

from bisect_env.errors import InfrastructureError
from bisect_env.investigate.culprits.swaps import Swaps
from bisect_env.investigate.proving.proof import Proof
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.finding import Finding
from bisect_env.model.pinning import Pinning
from bisect_env.pinning.proposals import propose


def with_proved_pins(finding: Finding, searches: Sequence[AxisSearch], swaps: Swaps) -> Finding:
    locks = [each.setup.lock for each in searches[-1].sampler.trials()]
    finding = replace(finding, packages=swaps.releases.listings(finding, locks))
    older, newer = (_pin(finding, searches, swaps, newer=newer) for newer in (False, True))
    return replace(finding, pin=older, newer_pin=newer)


def _pin(finding: Finding, searches: Sequence[AxisSearch], swaps: Swaps, *, newer: bool) -> Pinning | None:
    proposal = propose(finding, newer=newer)
    if proposal is None or not proposal.can_be_proved:
        return proposal.unproved("") if proposal else None
    line = proposal.timeline.axis, proposal.timeline.held
    search = next(each for each in searches if (each.axis.name, each.held) == line)
    proof, budget = Proof(search, proposal, swaps), search.sampler.budget
    why = "--quick held it only against the runs of the search"
    try:
        with budget.until_stopped("The proof of the pin"):
            proof.read_what_ran()
            if budget.allows_more:
                proof.prove()
    except InfrastructureError as failure:  # the boundaries are worth having without it
        why = f"what it admits could not be run: {failure}"
    return proof.pinning(f"the search stopped first ({budget.stopped})" if budget.stopped else why)
