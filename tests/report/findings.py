"""Findings made from a few marks, and texts that several tests plant."""

from dataclasses import replace

from bisect_env.model import codec
from bisect_env.model.finding import Boundary, Change, Device, Finding, Verdict

STATUS = {"+": "good", "x": "bad", "?": "untestable", ".": "untested"}
HOSTILE = "</pre><script>alert(1)</script><img src=x>"
MATRIX = """
vendors:
  acme:
    title: Acme
    packages: dep
    report: |
      import dep, os
      print("dep", dep.__version__, "in", os.getpid())
    form:
      What: "{description}"
      How: "{steps}"
      Version: "{version:dep}"
      Moon: "{phase}"
      Setup: "{environment}"
deliberate:
  - {packages: dep, version: "1.2", what: Sums are in another order.}
"""


def finding(strip, values=None, yanked=(), axis="lib", held=None, **more):
    """`strip` has a mark for each version: + good, x bad, ? untestable, . not run, or a letter for a result."""
    values = values or [str(at) for at in range(len(strip))]
    versions = [
        Verdict(axis, value, STATUS.get(mark, "tested"), int(mark not in "?."), ord(mark), yanked=at in yanked)
        for at, (value, mark) in enumerate(zip(values, strip, strict=True))
    ]
    ran = [at for at, mark in enumerate(strip) if mark not in "?."]
    boundaries = [
        Boundary(
            axis, values[one], values[other], tuple(values[one + 1 : other]), "values",
            {"x": "introduced", "+": "fixed"}.get(strip[other], "changed"), 0.99, "y is off",
        )
        for one, other in zip(ran, ran[1:], strict=False)  # noqa: RUF007
        if strip[one] != strip[other]
    ]  # fmt: skip
    outcome = "found" if boundaries else "everywhere" if "x" in strip else "none"
    boundaries, versions = (tuple(replace(each, held=held or {}) for each in some) for some in (boundaries, versions))
    return replace(
        Finding(outcome, "venv", Device("cpu", "Xeon"), boundaries, 0, 0, versions, probe_digest="1"), **more
    )


def changes(text):
    """Of "dep 1 2, other - 3", where - is absent."""
    words = ([None if word == "-" else word for word in each.split()] for each in text.split(","))
    return tuple(Change(*each) for each in words)


def blamed(found, *culprits, **more):
    """With a text for the culprits of each boundary."""
    named = zip(found.boundaries, map(changes, culprits), strict=True)
    return replace(found, boundaries=tuple(replace(each, culprits=some, **more) for each, some in named))


def amended(found, **more):
    return replace(found, boundaries=tuple(replace(each, **more) for each in found.boundaries))


def together(*lines):
    """A grid."""
    parts = {name: tuple(each for line in lines for each in getattr(line, name)) for name in ("boundaries", "versions")}
    return replace(lines[0], outcome="found", **parts)


def saved(folder, found):
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(codec.dumps(found))
    return folder
