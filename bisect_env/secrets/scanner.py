"""Finds secrets in text with the rules of detect-secrets. Its checks that ask a token's issuer are never called."""

import functools
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

_BEYOND_THE_LIBRARY = re.compile(
    r"(?<![A-Za-z0-9])(?:hf_(?=[a-z]*[A-Z0-9])\w{14,}|(?:github_pat_|glpat-|pypi-AgE|AIza|sk-(?=[\w-]*\d))[\w-]{16,})"
    r"|(?i:(?<=bearer )|(?<=[?&_-]token=)|(?<=[?&]sig=)|(?<=signature=))(?=[a-z]*[^a-z\s])[\w%+/=.~-]{8,}"
)
"""The tokens of model hubs and of other services that ML scripts call, and those in a header or a signed address."""
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w+/=\s\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----")
_NOT_WHOLE = ("private_key", "basic_auth")
"""These rules match only a key's first lines, and more than a password. Logins are cut from every address anyway."""
_LONG_WORD = re.compile(r"(?<![\w+/-])(?!\d+\b)[\w+/-]{16}")
_A_NAME = re.compile(r"(?i)key|pass|pwd|token|secret")
_OF_A_TOKENIZER = re.compile(r"(?i)\w*tokeni[sz]\w*|\b(?:pad|eos|bos|unk|sep|cls|mask)_token|token(?:s|_(?!\w*key)\w+)")
_KEYED = re.compile(r"""(?i)key["'\]]* ?[:=] ?["']?([\w+/=-]{16,})""")
_LONGEST_LINE = 4000
_CODE = (".py", ".json")


def tokens(text: str) -> set[str]:
    """Those that their issuers have made easy to spot, and long ones that follow a telling name.

    It is quick enough for a long log.
    """
    lines = {line for line in text.split("\n") if _LONG_WORD.search(line)}
    joined = "\n".join(lines)
    found = {each[0].strip("\"'=: \n") for rule in _rules() for each in rule.finditer(joined)} if lines else set()
    words = {
        word for line in lines if _A_NAME.search(line) for word in re.sub(r"(?<=[:=]) +| +(?==)", "", line).split()
    }
    found |= {
        value for word in words if len(word) <= _LONGEST_LINE for value in _assigned(word, False) if _is_opaque(value)
    }
    found = {each for each in found if re.search(r"\d|[a-z][A-Z]", each) and len(each) >= 16}
    return found | {*_BEYOND_THE_LIBRARY.findall(text), *_PRIVATE_KEY.findall(text)}


def secrets(text: str, file_name: str) -> set[str]:
    """Adds the values that are assigned to a name such as `password`. In code, only those in quotes count."""
    lines = {line for line in text.split("\n") if _A_NAME.search(line)}
    parts = {part for line in lines for part in (line, *line.split(",")) if len(part) <= _LONGEST_LINE}
    is_code = PurePosixPath(file_name).suffix in _CODE
    return tokens(text) | {value for part in parts for value in _assigned(part, is_code)}


def is_random(value: str) -> bool:
    """It has a long stretch in which letters and digits keep alternating, as in no word and no number."""
    stretches = re.findall(r"[A-Za-z0-9]{16,}", value.replace("-", "") if value.count("-") == 4 else value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", each)) >= 4 for each in stretches)


def is_a_word(value: str) -> bool:
    """Such as accuracy, val_loss or top5."""
    return bool(re.fullmatch(r"[A-Za-z]{1,14}(?:[_./ ][A-Za-z]{1,14}){0,2}\d{0,2}", value))


def _is_opaque(value: str) -> bool:
    """It is no code, such as the call or the name that a variable is given."""
    return bool(re.fullmatch(r"(?=.*\d.*\d)(?=.*[A-Za-z])[A-Za-z0-9+/=-]+", value))


def _assigned(line: str, is_code: bool) -> Iterator[str]:
    from detect_secrets.plugins import keyword

    line = _OF_A_TOKENIZER.sub("_", line)
    rules = keyword.QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP if is_code else keyword.CONFIG_DENYLIST_REGEX_TO_GROUP
    for value in map(str.strip, keyword.KeywordDetector().analyze_string(line, rules)):
        is_text = bool(re.search(r"\s|\{|\$", value))  # a sentence, or a template
        if len(value) >= 6 and not is_text and (not is_a_word(value) or re.search("(?i)passw|pwd|secret", line)):
            yield value
    yield from filter(is_random, _KEYED.findall(line))


@functools.cache
def _rules() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors = get_mapping_from_secret_type_to_class().values()
    wanted = (each for each in detectors if not each.__module__.endswith(_NOT_WHOLE))
    return [rule for detector in wanted for rule in getattr(detector, "denylist", ())]
