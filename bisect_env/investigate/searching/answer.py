"""What the stages hand on to each other. The search makes it, and the next two add culprits and cures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bisect_env.investigate.judging.faults import Fault
from bisect_env.investigate.searching.axis_search import AxisSearch
from bisect_env.model.finding import Boundary, Outcome
from bisect_env.model.run import Labelled

Pair = tuple[Labelled, Labelled]
"""A good environment, then a bad one."""


@dataclass(frozen=True)
class Located:
    """A boundary, with the search that found it, in which further runs are judged."""

    search: AxisSearch
    fault: Fault
    boundary: Boundary
    is_certain: bool
    """Where it is not, no runs are spent on culprits and cures."""
    closest: Pair | None = None
    """Of all that ran in the search for its culprits, the two that differ least."""


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    search: AxisSearch
    """The one that gave the outcome."""
    reason: str | None = None
    traceback: str | None = None
    fault: Fault | None = None
    """What every version shows, if the outcome is `everywhere`."""
    tried: Mapping[str, str] = field(default_factory=dict)
    """What each switch did to that fault."""
    located: Sequence[Located] = ()
    searches: Sequence[AxisSearch] = ()
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()
    """Notes that limit the answer."""
