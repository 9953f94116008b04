"""Find where a result changes along a list of versions. Pure: no I/O, no state, no package names."""

from bisect_env.search.history import Conclusion, Count, Doubt, Edge, Goal, History, Seen
from bisect_env.search.method import conclude, plan
from bisect_env.search.spare import likely_next, with_builds, with_repeats

__all__ = [
    "Conclusion",
    "Count",
    "Doubt",
    "Edge",
    "Goal",
    "History",
    "Seen",
    "conclude",
    "likely_next",
    "plan",
    "with_builds",
    "with_repeats",
]
