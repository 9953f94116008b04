"""Sums up a value in a few numbers, so that a trace can tell whether two runs passed the same thing."""

import re
import sys

MOST_ITEMS, MOST_ELEMENTS = 8, 1 << 14
WORD = re.compile(r"[A-Za-z_]{0,20}\d{0,2}$")
DTYPE = re.compile(r"b?float\d+|u?int\d+|complex\d+|bool")
# Reading the elements of anything else, such as a tracer or a lazy array, might run the library's own code.
CONCRETE = frozenset(["ndarray", "Tensor", "Parameter", "ArrayImpl", "DeviceArray", "EagerTensor", "Series"])
WEIGHTS = []


def summed_up(name, value, found, depth=2):
    # type: (str, object, dict, int) -> None
    """Adds to `found` a text, a number or an array's record, for `name` and for each item that it holds."""
    kind = type(value)
    if value is None or kind is bool:
        found[name] = str(value)
    elif kind is float or (kind is int and abs(value) < 1 << 63):
        found[name] = value
    elif kind is str:
        found[name] = repr(value) if WORD.match(value) else "<str>"
    elif hasattr(kind, "__array__") or (hasattr(kind, "shape") and hasattr(kind, "dtype")):
        found[name] = of_an_array(value)
    else:
        found[name] = "<%s>" % kind.__name__
        if depth and kind in (list, tuple):
            for at, item in enumerate(value[:MOST_ITEMS]):
                summed_up("%s[%d]" % (name, at), item, found, depth - 1)
        elif depth and kind is dict:
            for key, _ in zip(value, range(MOST_ITEMS)):
                if type(key) is str and WORD.match(key):
                    summed_up("%s[%r]" % (name, key), value[key], found, depth - 1)


def of_an_array(value):
    # type: (object) -> object
    try:
        dtype = DTYPE.search(str(getattr(value, "dtype", "")))
        record = {"shape": [size if type(size) is int else None for size in value.shape]}
        record["dtype"] = dtype.group() if dtype else "object"
    except Exception:
        return "<%s>" % type(value).__name__
    numpy = sys.modules.get("numpy")
    try:
        if dtype and (type(value).__name__ in CONCRETE or isinstance(value, numpy.generic)):
            record["sums"] = sums(numpy, value)
    except Exception:  # numpy is not loaded, or the array has no memory, as on torch's meta device
        pass
    return record


def sums(numpy, value):
    # type: (object, object) -> list
    """Gives the length of its elements as a vector, two projections of them, and how many are not finite."""
    if hasattr(value, "detach"):
        value = value.detach().reshape(-1)
        value = value[:: len(value) // MOST_ELEMENTS | 1][:MOST_ELEMENTS].cpu().double().numpy()
    whole = numpy.asarray(value)
    some = whole.flat[:: whole.size // MOST_ELEMENTS | 1][:MOST_ELEMENTS]
    some = (some.real + some.imag if some.dtype.kind == "c" else some).astype("float64")
    if not WEIGHTS:
        places = numpy.arange(MOST_ELEMENTS, dtype="float64") ** 2
        WEIGHTS.extend([numpy.cos(places), numpy.cos(0.7 * places)])
    with numpy.errstate(all="ignore"):
        finite = numpy.isfinite(some)
        some[~finite] = 0
        projections = [float((some * each[: len(some)]).sum()) for each in WEIGHTS]
        return [float((some * some).sum() ** 0.5)] + projections + [int(len(some) - finite.sum())]
