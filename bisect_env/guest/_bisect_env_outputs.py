"""Turns whatever a probe returned into named raw arrays, without importing a framework."""

import array
import collections.abc
import re
import sys

import _bisect_env_parts as parts

ORDER = "<" if sys.byteorder == "little" else ">"
INT64 = range(-(2**63), 2**63)
LONGEST_TEXT = 4 << 20
"""Text is compared word by word, in memory. Past this, a hash stands for the rest."""


def write(value, stream):
    # type: (object, object) -> list
    """Append the bytes of every output to `stream`; returns their descriptions, in order."""
    described, taken = [], set()
    for name, leaf in () if value is None else leaves("", value):
        dtype, storage, shape, data = encode(leaf)
        name = name or "result"
        while name in taken:
            name += "'"
        taken.add(name)
        offset = stream.tell()
        stream.write(data)
        size = stream.tell() - offset
        described.append(dict(name=name, dtype=dtype, storage=storage, shape=list(shape), offset=offset, size=size))
        if dtype == "float" and is_a_record(leaf):
            described[-1]["mixed"] = True
        if dtype == "text" and is_unread(leaf, data):
            described[-1]["unread"] = True
    return described


def is_a_record(value):
    # type: (object) -> bool
    """A tuple, or a list with integers among its floats, holds numbers of several kinds."""
    grid = as_grid(value) if isinstance(value, (list, tuple)) else None
    return bool(grid) and (isinstance(value, tuple) or any(isinstance(item, int) for item in grid[1]))


def is_unread(value, text):
    # type: (object, bytes) -> bool
    """Tells whether an object's text only names it or leaves a part out, and so cannot show that it is unchanged."""
    is_known = isinstance(value, (str, bytes, type)) or hasattr(value, "tolist") or hasattr(type(value), "__members__")
    return not is_known and bool(re.search(rb"^<.*>$|\.\.\.", text))


def leaves(name, value):
    # type: (str, object) -> collections.abc.Iterator
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__") and not isinstance(value, collections.abc.Mapping):
        value = collections.OrderedDict((field, getattr(value, field)) for field in value.__dataclass_fields__)
    elif isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    elif isinstance(value, (collections.abc.Iterator, range)):
        value = list(value)
    named = value.items() if isinstance(value, collections.abc.Mapping) else parts.of(value)
    if named is not None:
        for key, item in named:
            yield from leaves(".".join(filter(None, [name, str(key)])), item)
    elif isinstance(value, (list, tuple)) and as_grid(value) is None:
        for index, item in enumerate(value):
            yield from leaves("%s[%d]" % (name or "result", index), item)
    else:
        yield name, value


def as_grid(value):
    # type: (object) -> tuple
    """(shape, flat list) of a number or a rectangular nest of numbers, else None."""
    shape, level = [], [value]
    while level and all(isinstance(item, (list, tuple)) for item in level):
        if len(set(map(len, level))) != 1:
            return None
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    return (shape, level) if all(is_number(item) for item in level) else None


def is_number(item):
    # type: (object) -> bool
    return isinstance(item, (float, complex)) or (isinstance(item, int) and int(item) in INT64)


def encode(value):
    # type: (object) -> tuple
    """(dtype, storage, shape, bytes)"""
    if isinstance(value, (str, bytes)) or value is None:
        return encode_text(value)
    if isinstance(value, parts.Pixels):
        return "uint8", "|u1", value.shape, value.data
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        return encode_tensor(value)
    if isinstance(value, array.array) and value.typecode in "fd":
        return "float%d" % (8 * value.itemsize), "%sf%d" % (ORDER, value.itemsize), [len(value)], value.tobytes()
    for method in ("toarray", "numpy"):
        if callable(getattr(value, method, None)):
            value = getattr(value, method)()
    if "numpy" in sys.modules and hasattr(value, "__array__"):
        return encode_array(sys.modules["numpy"].asarray(value))
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        return encode(value.get())
    grid = as_grid(value.tolist() if hasattr(value, "tolist") else value)
    return encode_text(value) if grid is None else encode_grid(*grid)


def encode_text(value):
    # type: (object) -> tuple
    if type(value).__repr__ is object.__repr__ and type(value).__str__ is object.__str__:
        raise TypeError("probe() returned a %s, which has no value to compare" % type(value).__name__)
    data = (repr(value) if isinstance(value, bytes) else str(value)).encode("utf-8", "backslashreplace")
    if len(data) > LONGEST_TEXT:
        import hashlib

        data = data[:LONGEST_TEXT] + b"\nand the rest, with hash h" + hashlib.sha256(data).hexdigest()[:16].encode()
    return "text", "|u1", [len(data)], data


def encode_grid(shape, flat):
    # type: (list, list) -> tuple
    if any(isinstance(item, complex) for item in flat):
        halves = [half for item in flat for half in (item.real, item.imag)]
        return "complex", ORDER + "c16", shape, array.array("d", halves).tobytes()
    if not flat or any(isinstance(item, float) for item in flat):
        return "float", ORDER + "f8", shape, array.array("d", flat).tobytes()
    if all(isinstance(item, bool) for item in flat):
        return "bool", "|b1", shape, bytes(flat)
    return "int", ORDER + "i8", shape, array.array("q", flat).tobytes()


def encode_tensor(tensor):
    # type: (object) -> tuple
    dtype = str(tensor.dtype).rpartition(".")[2]
    tensor = tensor.detach().cpu()
    if getattr(tensor, "is_sparse", False):
        tensor = tensor.to_dense()
    if hasattr(tensor, "resolve_conj"):
        tensor = tensor.resolve_conj()
    if dtype.startswith(("bfloat", "float8")):
        tensor = tensor.float()
    try:
        return (dtype,) + encode_array(tensor.numpy())[1:]
    except (RuntimeError, ImportError):  # no numpy beside torch
        return (dtype,) + encode_grid(list(tensor.shape), tensor.reshape(-1).tolist())[1:]


def encode_array(values):
    # type: (object) -> tuple
    dtype = values.dtype.name
    if dtype.startswith(("bfloat", "float8_", "float6_", "float4_")):
        values = values.astype("float32")
    elif values.dtype.kind in "mM":
        values = values.astype("int64")
    elif values.dtype.kind not in "biufc":
        items = parts.plain(values.tolist())
        grid = as_grid(items)
        return encode_text(items) if grid is None else encode_grid(*grid)
    return dtype, values.dtype.str, values.shape, values.ravel().view("uint8").data
