"""One search for the page, the pins and the bundle, in a folder that has been moved and has lost its cache."""

import shutil
import zipfile

import pytest
from report.findings import HOSTILE, MATRIX
from support.desk import Desk, releases, returning

FUNCTION = '''
"""Adds things up."""
import json
import lib

def probe(device, scale=1):
    return {"steady": 1.0, "sums": [[scale * x + lib.value() for x in json.load(open("inputs.json"))]]}

def reference(scale=1):
    return {"sums": [[scale * x + 1.0 for x in json.load(open("inputs.json"))]]}

if __name__ == "__main__":
    raise SystemExit("never run by the search")
'''


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    """lib 1.1 brings dep 1.3 where 1.0 brought 1.0, and the fault came with dep 1.2."""
    folder = tmp_path_factory.mktemp("searched")
    desk = Desk(folder / "desk", folder / "cache")
    good, bad = returning("1.0"), f"import warnings\nwarnings.warn({HOSTILE!r})\n{returning('1.5')}"
    desk.plant(releases(good, good, bad, bad), name="dep")
    uses = "import dep\ndef value():\n    return dep.value()\n"
    desk.plant(releases(uses, uses), requires=lambda version: ["dep<1.1" if version == "1.0" else "dep"])
    for wheel in desk.wheels.glob("dep-*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            content = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(wheel, "w") as archive:
            for name, data in content.items():
                more = b"Project-URL: Source, https://github.com/acme/dep.git\n" * name.endswith("METADATA")
                archive.writestr(name, data + more)
    desk.write(FUNCTION)
    desk.write("[1.0, 2.0]", "inputs.json")
    desk.write(MATRIX, "matrix.yaml")
    flags = ("--matrix", "matrix.yaml", "--param", "scale=2", "--min-rate", "0.99", "--try", "SLOW=1")
    first = desk.run(*flags)
    described = (desk.folder / "out/boundaries/1/after/environment-acme.txt").read_text()
    second = desk.run(*flags)
    assert described == (desk.folder / "out/boundaries/1/after/environment-acme.txt").read_text()
    assert (first["runs"], second["runs"]) == (len(list(desk.folder.glob("out/runs/*/*.stdout"))), 0)
    shutil.move(desk.folder / "out", folder / "moved")
    shutil.rmtree(folder / "cache")
    shutil.rmtree(desk.wheels)
    return desk, folder / "moved"


@pytest.fixture
def results(searched, tmp_path):
    """A copy that a test may edit."""
    return shutil.copytree(searched[1], tmp_path / "results")
