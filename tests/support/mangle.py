"""Seeded damage to texts, for the property tests of parsers."""

import random

PIECES = (
    *"[]{}()<>\"'`:=,;.*&!?|~^@#%+-/\\ \t\r\n\0",
    *("", "==", "===", "- ", "[[", "]]", "null", "true", "-1", "1e999", "²", "٣", "é", "\ufeff", "\u2028", "\x1b[2J"),
    *("://", "file:", "//[", "%00", "../", "9" * 5000, "a" * 5000, " " * 5000, "(" * 2000, "[" * 2000, "a." * 2000),
)


def mangled(text, rounds):
    """The same `rounds` variants every time, each with up to three cuts, insertions or repeats."""
    rng = random.Random(text)
    for _ in range(rounds):
        variant = text
        for _ in range(rng.randint(1, 3)):
            start, other = rng.randrange(len(variant) + 1), rng.randrange(len(text))
            piece = rng.choice(PIECES) if rng.random() < 0.8 else text[other : other + rng.randrange(40)]
            variant = variant[:start] + piece + variant[start + rng.choice((0, 0, 1, 3, 12)) :]
        yield variant
