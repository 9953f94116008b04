"""The shape of what matrix.yaml says about vendors: their bug forms, and what they meant to change."""

import re
from collections.abc import Mapping
from typing import Annotated

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, Field

from bisect_env.model.finding import SYMPTOMS, Symptom
from bisect_env.settings import values
from bisect_env.settings.facts import Device, Entry, Many, Name, Number

Page = Annotated[str, AfterValidator(values.matching(r"https?://[\w./:%~+=?&-]+", "a web address"))]
_MARK = "=== report of "


class Maker(Entry):
    title: str
    packages: Many[str] = ()
    """Patterns for the packages and GPU libraries that it answers for."""
    devices: Many[Device] = ()
    """Its report is taken on these, whatever is installed."""
    issues: Page | None = None
    report: str = ""
    """Python statements that print its own description of an environment."""
    form: Mapping[str, str] = Field(default_factory=dict)
    """Each heading of its bug form, with the text below it. `{name}` is filled in."""
    on_numbers: str = ""
    """What it promises of results, which bears on whether a difference is a bug."""
    source: str = ""


class Deliberate(Entry):
    """A change of results that was meant."""

    packages: Many[Name]
    version: Number
    """The first release that has it."""
    what: str
    devices: Many[Device] = ("cpu", "cuda", "rocm")
    symptoms: Many[Symptom] = SYMPTOMS
    source: str = ""

    def lies_between(self, one: str | None, other: str | None) -> bool:
        try:
            low, high = sorted(Version(Version(end or "").base_version) for end in (one, other))
        except InvalidVersion:
            return False
        return low < Version(self.version) <= high


def report_script(makers: Mapping[str, Maker]) -> str:
    """One process gives every report, as each would import the same framework. One that fails spoils no other."""
    statements = [(name, maker.report) for name, maker in makers.items()]
    return (
        "import sys, traceback\n"
        f"for name, statements in {statements!a}:\n"
        f"    print('\\n{_MARK}' + name, flush=True)\n"
        "    try:\n"
        "        exec(statements, {})\n"
        "    except Exception:\n"
        "        traceback.print_exc()\n"
        "    else:\n"
        f"        print('\\n{_MARK}', flush=True)\n"
    )


def reports_in(printed: str) -> dict[str, str]:
    """Those that `report_script` printed to their end."""
    whole = re.findall(rf"(?ms)^{_MARK}(\S+)\n((?:(?!^{_MARK}).)*)^{_MARK}$", printed)
    return {name: text.strip("\n") + "\n" for name, text in whole if text.strip()}
