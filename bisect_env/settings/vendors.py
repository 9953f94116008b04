"""The script that prints each vendor's own description of an environment, and the reader of what it printed."""

import re
from collections.abc import Mapping

from bisect_env.settings.facts import VendorInfo

_MARK = "=== report of "


def report_script(vendors: Mapping[str, VendorInfo]) -> str:
    """One process gives every report, as each would import the same framework. One that fails spoils no other."""
    statements = [(name, vendor.report) for name, vendor in vendors.items()]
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
    """Takes only the reports that `report_script` printed to their end, since one may crash halfway."""
    whole = re.findall(rf"(?ms)^{_MARK}(\S+)\n((?:(?!^{_MARK}).)*)^{_MARK}$", printed)
    return {name: text.strip("\n") + "\n" for name, text in whole if text.strip()}
