"""Spells an object in full, in a form that does not depend on how a release of its library prints it.

The form is text with a few marks, which are characters that Unicode reserves for a program's own use. compare/text.py
reads it. An array is stored as raw bytes, and a mark with its number stands for it.
"""

import collections.abc
import re
import sys
import types

import _bisect_env_outputs as outputs
import _bisect_env_parts as parts

EXACT, ARRAY, BREAK, UNREAD = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
"""A float with all its digits follows; around an array's number; between a frame's columns; an object hides data."""
MOST_ELEMENTS = 1 << 25
COARSE = ("float16", "bfloat", "float8")
NUMERIC_DTYPE = re.compile(r"dtype[=:] ?(?:\w+\.)?'?((?:b?float|u?int|complex)\d+)")


class Speller:
    def __init__(self, store):
        # type: (object) -> None
        """`store` takes an array's bytes, and returns where it has put them."""
        self.store = store
        self.arrays = []
        self.met_no_data = False

    def top(self, value, text):
        # type: (object, str) -> str
        """For a value whose usual text is `text`. Its dtype counts where that text shows it."""
        if isinstance(value, str):
            return text
        before = len(self.arrays)
        spelt = self.spell(value, text)
        dtype = NUMERIC_DTYPE.search(text) if len(self.arrays) == before + 1 else None
        return spelt + (" " + dtype.group(1) if dtype else "")

    def spell(self, value, text=None):
        # type: (object, str) -> str
        if value is None or type(value) in (bool, int, bytes, complex):
            return repr(value)
        if isinstance(value, float):
            return EXACT + repr(float(value))
        if isinstance(value, str):
            return repr(str(value))
        return self.container(value) or self.structure(value) or self.array(value) or self.other(value, text)

    def container(self, value):
        # type: (object) -> str
        fields = fields_of(value)
        if fields is not None:
            return "{%s}" % ", ".join("%s: %s" % (self.spell(key), self.spell(item)) for key, item in fields)
        if isinstance(value, (set, frozenset)):
            return "{%s}" % ", ".join(sorted(map(self.spell, value)))
        if isinstance(value, tuple):
            return "(%s)" % ", ".join(map(self.spell, value))
        if isinstance(value, (list, collections.deque, type({}.keys()), type({}.values()), type({}.items()))):
            return "[%s]" % ", ".join(map(self.spell, value))
        return None

    def structure(self, value):
        # type: (object) -> str
        named = parts.of(value)
        return named and BREAK.join(("%s %s" % (name, self.spell(part))).lstrip() for name, part in named)

    def array(self, value):
        # type: (object) -> str
        if not is_an_array(value):
            return None
        dtype, storage, shape, data = outputs.encode(in_microseconds(value))
        if dtype == "text":
            return self.spell(parts.plain(sys.modules["numpy"].asarray(value).tolist()))
        if not shape and not dtype.startswith(COARSE) and hasattr(value, "__float__") and storage[1] != "c":
            return self.spell({"f": float, "b": bool}.get(storage[1], int)(scalar_in(storage, data)))
        offset = self.store(data)
        self.arrays.append([dtype, storage, list(shape), offset, len(data)])
        return "%s%d%s" % (ARRAY, len(self.arrays) - 1, ARRAY)

    def other(self, value, text):
        # type: (object, str) -> str
        self.met_no_data = True
        text = repr(value) if text is None else text
        hides_data = type(value).__repr__ is object.__repr__ and text.startswith("<") and holds_numbers(value)
        return UNREAD * hides_data + text


def scalar_in(storage, data):
    # type: (str, object) -> object
    numpy = sys.modules.get("numpy")
    return numpy.frombuffer(data, storage)[0] if numpy else memoryview(data).cast({"f": "d", "i": "q"}[storage[1]])[0]


def fields_of(value):
    # type: (object) -> list
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value))
    if hasattr(type(value), "__dataclass_fields__"):
        return [(name, getattr(value, name)) for name, field in value.__dataclass_fields__.items() if field.repr]
    return list(vars(value).items()) if isinstance(value, types.SimpleNamespace) else None


def is_an_array(value):
    # type: (object) -> bool
    """Not one that is lazy or huge: looking at it must cost the probe little, and compute nothing."""
    kind = type(value)
    if isinstance(value, parts.Pixels):
        return True
    if not any(hasattr(kind, name) for name in ("__array__", "toarray", "__cuda_array_interface__")):
        return False
    size = 1
    for length in getattr(value, "shape", ()):
        size *= int(length)
    return size <= MOST_ELEMENTS and not hasattr(kind, "chunks")


def in_microseconds(value):
    # type: (object) -> object
    """Releases of pandas keep the same dates in different units."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    return sys.modules["numpy"].asarray(value).astype(kind + "8[us]") if kind in ("m", "M") else value


def holds_numbers(value):
    # type: (object) -> bool
    public = (item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_"))
    return any(isinstance(item, (float, list)) or hasattr(type(item), "__array__") for item in public)
