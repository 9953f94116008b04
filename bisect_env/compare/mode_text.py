"""Recognises what a probe prints about its own device or variant. That differs between two modes, and is no result."""

import re
from dataclasses import dataclass
from typing import Literal

from bisect_env.model.finding import Difference
from bisect_env.model.run import Mode, Run

_DEVICE_NAMES = r",? ?device=['\"]?\w+(?::\d+)?['\"]?|\b(?:cpu|cuda|gpu|rocm)(?:device)?(?::\d+(?![.\d]))?\b"
_DEVICE = r"(?:[cg]pu|cuda|cudnn|rocm|device|accelerator)"
_START, _END = r"(?<![a-z\d])", r"(?!\w|\.\d)"
_GAP = r"[\s_.:=?()'\"]*"
_YES_OR_NO = r"(?:true|false|yes|no)"

_OBJECT = rf"\b\w*?{_DEVICE}\w*\((?:id|name|type)=[^()]*\)"  # CudaDevice(id=0)
_PROVIDER = r"'\w+ExecutionProvider'"
_LIST_OF_DEVICES = rf"[\[{{]?(?:(?:{_OBJECT}|{_PROVIDER})(?:, )?)+[\]}}]?|\[\]"
_AVAILABILITY = rf"(?:{_DEVICE}{_GAP}(?:is{_GAP})?available|(?:use|using|has|is){_GAP}{_DEVICE}){_GAP}{_YES_OR_NO}"
_COUNT = rf"(?:(?:gpus|(?:n|num|number of){_GAP}devices)(?: available)?|(?:gpu|device){_GAP}count){_GAP}\d+"
_CAPABILITY = rf"(?:compute|device|cuda){_GAP}capability{_GAP}\d+(?:\.|, )\d"
_OTHER_NAMES = r"tfrt_cpu_\d+|grad_fn=<\w+>"
_FACT = rf"{_LIST_OF_DEVICES}|{_START}(?:{_AVAILABILITY}|{_COUNT}|{_CAPABILITY}){_END}|{_OTHER_NAMES}"

_FILLER = (
    "a|an|the|is|are|be|will|we|on|to|of|for|with|no|not|none|n/a|only|instead|use|used|using|run|runs|running|train|"
    "training|found|detected|available|selected|current|default|falling|back|name|model|type|backend|platform|"
    "memory|usage|total|free|peak|max|allocated|reserved|cached"
)
_NUMBERED = r"\d+ (?:physical |logical )?gpu(?:s|\(s\))?|gpu \d+(?=:)|[\d.]+ ?[kmg]i?b"
_PUNCTUATION = r"[,:=()'\"|]"
"""It comes and goes with those phrases, as the comma does in `tensor([1.], device='cuda:0')`."""

_TRUTH = re.compile(rf"(?i)\b(?:{_YES_OR_NO}|\d+)\b")
_HAS_A_DEVICE = re.compile(rf"(?i){_DEVICE}")


@dataclass(frozen=True)
class ModeText:
    """What to leave out when two modes are compared."""

    subject: Literal["device", "variant"]
    pattern: re.Pattern[str]

    def covers(self, name: str, value: object) -> bool:
        """A returned value is such a phrase when it is read with its name, as `num_gpus: 1` is."""
        return not re.search(r"\w", self.pattern.sub("", f"{name.rpartition('.')[2]}: {value}"))

    @property
    def note(self) -> str:
        return f"what the probe prints about its {self.subject}"


def of_devices(*runs: Run) -> ModeText:
    """Phrases that state a fact about the device, and whole lines that name one and hold nothing else."""
    gpus = sorted({re.escape(name) for run in runs if (name := run.facts.get("gpu"))})
    phrase = "|".join([*gpus, _FACT, _DEVICE_NAMES])
    named = "|".join([*gpus, _DEVICE, "capability"])
    word = rf"(?:{_DEVICE}s?|{_FILLER})(?![a-z\d])"
    line = rf"^(?=.*?(?:{named}))(?:{_NUMBERED}|{phrase}|{word}|{_PUNCTUATION}|[-\s_.!*#\[\]])++$"
    return ModeText("device", re.compile(f"(?i){line}|{phrase}|{_PUNCTUATION}"))


def of_variants(one: Mode, other: Mode) -> ModeText:
    """A value that is a word is left out wherever it stands. A number or a boolean is only after its name."""
    phrases = []
    for name, first in one.variant.items():
        label = _GAP.join(map(re.escape, name.split("_"))) + _GAP
        for value in (first, other.variant[name]):
            is_word = isinstance(value, str) and any(map(str.isalpha, value))
            phrases.append(f"(?:{label}){'?' if is_word else ''}{re.escape(str(value))}")
    longest_first = "|".join(sorted(phrases, key=len, reverse=True))
    return ModeText("variant", re.compile(rf"(?i)(?<!\w)(?:{longest_first}){_END}"))


def may_tell_the_mode(difference: Difference, expected: Mode, actual: Mode) -> bool:
    """Such as a bare False on the CPU and True on the GPU, which may be `is_available()` or a result."""
    lines = [f"{difference.name} {each}".strip() for each in (difference.expected, difference.actual)]
    if difference.name and difference.column.endswith(f" named by {difference.name}"):  # it has no label of its own
        lines = [difference.expected, difference.actual]
    if expected.device == actual.device:
        return any(lines == [str(value), str(actual.variant[name])] for name, value in expected.variant.items())
    rest = {_TRUTH.sub("", line) for line in lines}
    says_no = {word.lower() for word in _TRUTH.findall(difference.expected)} & {"false", "no", "0"}
    return len(rest) == 1 and bool(says_no) and all(not each or _HAS_A_DEVICE.search(each) for each in rest)
