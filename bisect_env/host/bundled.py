"""Finds matrix.yaml, images/ and probes/, in an installed wheel or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_DATA = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

MATRIX = _DATA / "matrix.yaml"
IMAGES = _DATA / "images"
PROBES = _DATA / "probes"
GUEST = _PACKAGE / "guest"
