"""Takes what is private out of the records of what a probe printed."""

import json
from collections.abc import Iterable, Sequence

from bisect_env.compare.text import Printed
from bisect_env.report.privacy.scrubbing import Scrubber


def public(records: Sequence[Printed], scrub: Scrubber) -> bytes | None:
    """As the guest writes them. None where something private runs over several records, as a key's lines may.

    The strings are scrubbed as they were printed, and not as JSON, whose escapes could hide a secret.
    """
    printed = _as_printed(records)
    others = "\n".join({part: "" for each in records for part in (each.source, each.spelling or "")})
    scrubbed = scrub(printed)
    if scrubbed != printed or scrub(others) != others:
        records = [_scrubbed(each, scrub) for each in records]
        if _as_printed(records) != scrubbed:
            return None
    return "".join(map(_line, records)).encode(errors="backslashreplace")


def _as_printed(records: Iterable[Printed]) -> str:
    by_stream = sorted(records, key=lambda each: each.kind)
    return "".join(each.text + "\n" * (each.kind == "log") for each in by_stream)


def _scrubbed(record: Printed, scrub: Scrubber) -> Printed:
    spelling = record.spelling and scrub(record.spelling)
    return record._replace(source=scrub(record.source), text=scrub(record.text), spelling=spelling)


def _line(record: Printed) -> str:
    arrays = [[each.dtype, each.storage, each.shape, each.offset, each.size] for each in record.arrays]
    return json.dumps([*record[:-1], arrays], ensure_ascii=False) + "\n"
