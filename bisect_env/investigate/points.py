"""The cell that `--at` names."""

from packaging.version import InvalidVersion, Version

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.investigate.session import Session
from bisect_env.model.environment import Cell, Target


def cell_at(session: Session, target: Target, value: str) -> Cell:
    """On the first axis; the others follow it."""
    planner = session.planner(target)
    axis = planner.axis(planner.names[0])
    cell = next((cell for cell in axis.cells if cell.value == value), None)
    cell = cell or next((cell for cell in axis.cells if _same_version(cell.value, value)), None)
    if cell is None:
        raise UsageError(
            f"--at: {axis.name} {value} is not on the axis", did_you_mean(value, [cell.value for cell in axis.cells])
        )
    if cell.excluded:
        raise UsageError(f"--at: {axis.name} {cell.value} is excluded: {cell.excluded}")
    return cell


def _same_version(one: str, other: str) -> bool:
    try:
        return Version(other) in (Version(one), Version(Version(one).public))
    except InvalidVersion:
        return False
