"""Takes frames, series, masked arrays, sparse matrices and pictures apart, since as one array they would lose much.

The libraries are recognised by what their objects can do, and none is imported.
"""

import sys

DENSE_UP_TO = 1 << 24
BYTE_MODES = {"L": 1, "LA": 2, "RGB": 3, "RGBA": 4, "CMYK": 4}


class Pixels:
    """A picture's bytes, which have to do without numpy."""

    def __init__(self, shape, data):
        # type: (list, bytes) -> None
        self.shape, self.data = shape, data


def of(value):
    # type: (object) -> list
    """Pairs of a name and a part, of which the main one has no name. None for any other kind of object."""
    kind = type(value)
    if hasattr(kind, "columns") and hasattr(kind, "items"):
        return [(str(name), values_of(column)) for name, column in value.items()] + index_of(value)
    if hasattr(kind, "iloc") and hasattr(kind, "index"):
        return [("", values_of(value))] + index_of(value)
    if hasattr(kind, "get_columns") and not hasattr(kind, "collect"):
        return [(column.name, column.to_list()) for column in value.get_columns()]
    if hasattr(kind, "to_pydict"):
        return list(value.to_pydict().items())
    if hasattr(kind, "to_list") and kind.__module__.startswith("polars"):
        return [("", value.to_list())]
    if hasattr(kind, "filled") and hasattr(kind, "mask") and not value.dtype.names:
        masked = sys.modules["numpy.ma"]
        return [("", masked.asarray(value).filled(0)), ("mask", masked.getmaskarray(value))]
    if hasattr(kind, "tocoo") and value.shape[0] * value.shape[-1] > DENSE_UP_TO:
        return entries_of(value)
    if hasattr(kind, "getpixel") and hasattr(kind, "tobytes"):
        return [("", pixels_of(value))]
    return None


def values_of(column):
    # type: (object) -> object
    numpy = sys.modules.get("numpy")
    return numpy.asarray(column) if numpy and hasattr(column, "__array__") else column


def index_of(table):
    # type: (object) -> list
    """An index that only counts the rows says nothing, and its type changes between releases."""
    if not hasattr(table, "iloc"):
        return []
    labels = values_of(table.index)
    counts = labels.dtype.kind in "iu" and (labels == sys.modules["numpy"].arange(len(labels))).all()
    return [] if counts else [("index", labels)]


def entries_of(matrix):
    # type: (object) -> list
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.tocoo()
    places = [("row", entries.row.astype("int64")), ("column", entries.col.astype("int64"))]
    return [("", entries.data), ("shape", list(matrix.shape))] + places


def pixels_of(image):
    # type: (object) -> object
    if image.mode in ("1", "P", "PA"):
        image = image.convert("L" if image.mode == "1" else "RGBA")
    width, height = image.size
    if image.mode not in BYTE_MODES:
        return [[image.getpixel((x, y)) for x in range(width)] for y in range(height)]
    channels = BYTE_MODES[image.mode]
    return Pixels([height, width] + [channels] * (channels > 1), image.tobytes())


def plain(item):
    # type: (object) -> object
    """Python's own number or string for numpy's, whose text differs between releases. A missing value is None."""
    if type(item) in (list, tuple):
        return type(item)(map(plain, item))
    if type(item).__name__ in ("NAType", "NaTType"):
        return None
    is_scalar = type(item).__module__ == "numpy" and not isinstance(item, type) and getattr(item, "shape", None) == ()
    return item.item() if is_scalar else item
