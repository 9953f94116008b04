"""Whatever is typed on the command line gives settings and an axis, or a usage error."""

import shlex

import pytest
from support.mangle import mangled
from support.shop import shop as shop

from bisect_env.cli import commands, search
from bisect_env.errors import UsageError
from bisect_env.settings import layers

WORDS = "run p.py --axis lib>=1 --with A[b]==1 --python 3.10 --env A=1 --param k=[1] --variants m=1,2 --match (a) -- x"


def test_any_flags(capsys, monkeypatch):
    monkeypatch.setattr(commands, "_ask", lambda context, probe, flags, matrix: flags)
    monkeypatch.setattr(search, "main", lambda flags, **_: layers.merge(flags))
    for text in mangled(WORDS, 150):
        try:
            commands.parse(text.replace("\0", "").split(" ")[:40])()
        except UsageError as error:
            assert str(error)
    assert commands.parse(shlex.split(WORDS))().python == "==3.10.*"


@pytest.mark.parametrize(
    "flags",
    [
        {"axis": "Lib[x]>=1.0,<=1.30"},
        {"axis": "LIB=1.0, 1.30"},
        {"axis": "python>=3.9,<=3.11"},
        {"axis": "python=3.9,3.10"},
        {"axis": "date=2024-01-11..2024-01-13"},
        {"axis": "env:A=1,2"},
        {"axis": "image=a:1,b/c:2"},
        {"good": "1.30"},
        {"with": "dep[x]===1.0; python_version > '3'"},
        {"python": ">=3.10,<3.12"},
    ],
    ids=str,
)
def test_any_axis(shop, flags):
    for release in ("lib 1.0", "lib 1.3", "lib 1.30", "dep 1.0"):
        shop.add(release)
    ((key, text),) = flags.items()

    def cells(text):
        given = {"axis": "lib", "with": "dep", key: text}
        return shop.axis(given.pop("axis"), [given.pop("with")], **given).cells

    assert len(cells(text)) > 1
    for variant in mangled(text, 60):
        try:
            assert all(cell.request or cell.excluded for cell in cells(variant))
        except UsageError as error:
            assert str(error)
