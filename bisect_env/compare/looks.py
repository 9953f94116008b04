"""What the words beside a number suggest that it is.

Repeats show that a number varies, but not whether it is a timing or a loss that jitters. Its label and unit can. A look
never sets anything aside by itself: see `noise`.
"""

import re
from typing import Literal

Look = Literal["incidental", "result", "unknown"]
"""`incidental`: a time, a size in memory, or something else that describes the run and not what it computed."""

_ERROR = (
    r"(?:max|abs|rel|mean)*(?:diff(?:erence)?|err(?:or)?|gap|delta|resid(?:ual)?|mismatch|deviation|discrepancy)"
    r"|mae|rmse|mse|norm|allclose"
)
_RESULT = (
    rf"{_ERROR}|loss|acc|accuracy|score|perplexity|ppl|reward|auc|f1|r2|result|logit|precision|recall|psnr|ssim|bleu|"
    r"iou|objective|inertia|likelihood|nll|elbo|prediction|pred|grad|gradient|checksum"
)
_INCIDENTAL = (
    r"time|timing|timer|timeit|runtime|elapsed|took|duration|latency|seconds|secs?|ms|eta|speed|speedup|throughput|fps|"
    r"[gt]?flops|wall|clock|perf_counter|monotonic|now|today|date|timestamp|uptime|mem|memory|(?:max)?rss|v?ram|bytes|"
    r"[kmg]i?b|allocated|(?:get)?pid|port|uuid|(?:get)?hostname|/s"
)
_SMALL_BY_NATURE = r"p|pval(?:ue)?|prob(?:ability)?|tail|sf|cdf|pdf|lr|rate|eps(?:ilon)?|tol(?:erance)?|decay"


def _words(choices: str) -> str:
    return rf"(?:(?<![a-z])|(?=/))(?:{choices})(?:e?s)?(?![a-z])"


_TELLING = re.compile(rf"(?i)(?P<result>{_words(_RESULT)})|{_words(_INCIDENTAL)}")
_UNIT = re.compile(r"(?i)\s?(?:[kmg]i?b|bytes|fps|[gt]?flops|\w+/s(?:ec)?|\w+ per second)\b(?![-=:/]|\s*[-+]?[\d.])")
_NAMES_AN_ERROR = re.compile(f"(?i){_words(_ERROR)}")
_IS_SMALL_BY_NATURE = re.compile(f"(?i){_words(_SMALL_BY_NATURE)}")


def of(label: str, following: str = "") -> Look:
    """By the unit that follows, and else by the last telling word, since a `loss time` is a time."""
    if _UNIT.match(following):
        return "incidental"
    words = list(_TELLING.finditer(label))
    if not words:
        return "unknown"
    return "result" if words[-1]["result"] else "incidental"


def names_an_error(label: str) -> bool:
    """Tells whether a label such as `max diff` or `abs_error` says that its number is itself an error."""
    return bool(_NAMES_AN_ERROR.search(label))


def is_small_by_nature(label: str) -> bool:
    """Such as a p-value or a learning rate, which are results however tiny they are."""
    return bool(_IS_SMALL_BY_NATURE.search(label)) and not names_an_error(label)
