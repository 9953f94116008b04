"""What `report --verify` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisect_env.report.bundle.markdown import span

_HOW = {
    "docker": "with Docker from the bundle's Dockerfiles",
    "venv": "in fresh virtual environments from the bundle's requirements",
}


@dataclass(frozen=True)
class Tried:
    """One side."""

    status: int | None = None
    """repro.py's exit status. None where it never ran to an end."""
    as_expected: bool = False
    output: str = ""
    problem: str | None = None
    seconds: float = 0.0
    reports: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Verification:
    backend: str
    date: str
    sides: Mapping[str, Tried]
    notes: tuple[str, ...] = ()

    @property
    def outcome(self) -> Literal["verified", "failed", "not-run"]:
        if any(each.status is not None and not each.as_expected for each in self.sides.values()):
            return "failed"
        return "verified" if all(each.as_expected for each in self.sides.values()) else "not-run"

    def in_words(self) -> str:
        """In Markdown."""
        lead = {"verified": "Verified", "failed": "**Verification failed**", "not-run": "**Could not be verified**"}
        ends = "; ".join(f"on the {name} side {_end(name, each)}" for name, each in self.sides.items())
        return " ".join([f"{lead[self.outcome]} on {self.date}, {_HOW[self.backend]}: {ends}.", *self.notes])


def _end(side: str, tried: Tried) -> str:
    if tried.status is None:
        return f"it could not be run ({span(tried.problem)})"
    if tried.status == 0:
        return "`repro.py` passes"
    otherwise = " for another reason" if side == "bad" and not tried.as_expected else ""
    return f"`repro.py` fails{otherwise} (exit status {tried.status})"
