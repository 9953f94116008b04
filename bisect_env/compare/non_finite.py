"""NaN and infinity are the bad side against finite values, unless the user's labels say otherwise."""

from collections.abc import Iterator, Mapping, Sequence

from bisect_env.compare.reading import Labels, Reading
from bisect_env.compare.table import Facts, Table


def faults(readings: Sequence[tuple[int, Reading]], table: Table, labels: Labels) -> list[str]:
    """For each reading, which has its position beside it, the evidence that it is bad for this reason, if it is."""
    rows = [(at, table.outline(each.sample.base).columns if each.finished else {}) for at, each in readings]
    keys = {
        key for _, row in rows for key, each in row.items() if each.not_finite and each.heading.look != "incidental"
    }
    others_raise = any("error" in each.symptoms for _, each in readings)
    found = [""] * len(rows)
    for key in sorted(keys):
        column = {index: (at, row[key]) for index, (at, row) in enumerate(rows) if key in row}
        for index in _worse(column, labels, others_raise):
            facts = column[index][1]
            where = f" in {facts.not_finite} of {facts.size} values" if facts.size > 1 else ""
            found[index] = found[index] or f"{facts.heading.title} is not finite{where}"
    return found


def _worse(column: Mapping[int, tuple[int, Facts]], labels: Labels, others_raise: bool) -> Iterator[int]:
    """Some NaNs are meant, as in a frame with gaps. So a count is bad only beside a smaller one."""
    vouched = [each.not_finite for at, each in column.values() if at == labels.good]
    denied = [each for at, each in column.values() if at == labels.bad]
    fewest: dict[int, int] = {}
    for _, each in column.values():
        if each not in denied:
            fewest[each.size] = min(each.not_finite, fewest.get(each.size, each.not_finite))
    for index, (_, each) in column.items():
        # An exception that has turned into a result of nothing but NaN has not been fixed.
        is_all_wrong = others_raise and each.not_finite == each.size
        least = 0 if 0 in fewest.values() or is_all_wrong else fewest.get(each.size, each.not_finite)
        if each.not_finite > (min(vouched) if vouched else least):
            yield index
