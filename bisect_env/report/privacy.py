"""Takes what is private out of any text that goes into a results folder or a bundle."""

from collections.abc import Callable

from bisect_env.settings.schema import Settings
from bisect_env.supply.sources import redact


def scrubber(settings: Settings) -> Callable[[str], str]:
    return redact
