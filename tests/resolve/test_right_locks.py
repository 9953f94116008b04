"""Ways in which a lock could hold something other than what was asked for, with nothing to show it."""

import re
from urllib.parse import unquote

import pytest
from support.wheels import make_wheel

from bisect_env.errors import NoSolution, Untestable
from bisect_env.resolve.plan.files import FilePlanner
from bisect_env.settings import layers
from bisect_env.supply.index import Index
from bisect_env.supply.unpack import requirement_line


def files_axis(shop, good, bad, **flags):
    for name, text in (("good", good), ("bad", bad)):
        flags[name] = str(shop.folder / f"{name}.txt")
        (shop.folder / f"{name}.txt").write_text(text)
    settings = layers.merge(layers.parse(flags, str))
    index = Index(shop.sources, shop.cache)
    return FilePlanner(settings, shop.catalog, index, shop.target, "3.5", None, None).axis("environment")


def locks(shop, axis):
    return [shop.resolver().lock(cell.request, lambda _: None) for cell in axis.cells]


def test_a_release_and_a_local_build_of_it_are_each_themselves(shop):
    shop.add("lib 1.0")
    shop.add_local("lib 1.0+mine")
    both = [{"lib": "1.0"}, {"lib": "1.0+mine"}]
    plain, mine = shop.locks("lib")
    assert [plain.versions, mine.versions] == both
    assert shop.resolver().exact(plain.versions, mine, mine.python).versions == plain.versions
    assert [lock.versions for lock in locks(shop, files_axis(shop, "lib==1.0", "lib==1.0+mine"))] == both


def test_a_release_that_is_newer_than_uvs_kept_page_has_a_solution(shop):
    shop.index.headers = {"Cache-Control": "max-age=600"}
    shop.add("dep 1.0")
    shop.add("lib 1.0", requires=["dep"])
    shop.lock("lib")
    shop.add("dep 2.0")
    shop.add("lib 1.1", requires=["dep>=2"])
    assert shop.lock("lib=1.1").versions == {"lib": "1.1", "dep": "2.0"}


def test_only_a_conflict_is_remembered_and_not_a_package_that_the_index_lacks_for_now(shop):
    shop.add("dep 1.0")
    shop.add("lib 1.0", requires=["dep"])
    shop.add("lib 2.0", requires=["dep>1", "dep<1"])
    with pytest.raises(NoSolution):
        shop.lock("lib=2.0", python="3.11")
    shop.index.faults = {"simple/dep": 404}
    with pytest.raises(Untestable, match="dep was not found") as raised:
        shop.lock("lib=1.0", python="3.11")
    assert not isinstance(raised.value, NoSolution)


def test_a_range_in_the_header_leaves_the_files_versions_standing(shop):
    for version in ("1.0", "2.0", "3.0"):
        shop.add(f"lib {version}", extras=["more"], requires=["dep; extra == 'more'"])
    shop.add("dep 1.0")
    axis = files_axis(shop, "lib==1.0", "lib==2.0", **{"with": ["Lib[more]>=1"]})
    assert [lock.versions for lock in locks(shop, axis)] == [{"lib": each, "dep": "1.0"} for each in ("1.0", "2.0")]
    assert axis.notes == ()


def test_what_overrules_a_file_is_named(shop):
    axis = files_axis(shop, "Python 3.9.1\nlib==1.0\ndep==1", "lib==2.0\ndep==1", python="3.11", **{"with": "dep==2"})
    assert axis.cells[0].request.requirements == ("lib==1.0", "dep==2")
    assert "dep is taken from --with" in axis.notes[0] and "is for Python ==3.9.*" in axis.notes[1]


def test_a_files_python_stands_within_the_headers_range(shop):
    axis = files_axis(shop, "Python 3.9.1\nlib==1.0", "Python 3.12.1\nlib==1.0", python=">=3.8")
    assert [[each.version for each in cell.request.pythons] for cell in axis.cells] == [["3.9"], ["3.12"]]


@pytest.mark.parametrize(("python", "version"), [("3.10", "2.3.0"), ("3.12", "2.4.0")])
def test_a_pin_counts_only_on_the_pythons_of_its_marker(shop, python, version):
    shop.add("torch 2.3.0")
    shop.add("torch 2.4.0")
    forked = 'torch==2.3.0; python_version < "3.11"\ntorch==2.4.0; python_version >= "3.11"'
    cell = files_axis(shop, forked, "torch==2.3.0", python=python).cells[0]
    lock = shop.resolver().lock(cell.request, lambda _: None)
    assert (lock.versions, lock.notes) == ({"torch": version}, ())


def test_a_second_distribution_of_a_framework_is_not_dropped_in_silence(shop):
    shop.add("tensorflow 2.16.1")
    shop.add("tensorflow-cpu 2.15.0")
    lock = locks(shop, files_axis(shop, "tensorflow==2.16.1\ntensorflow-cpu==2.15.0", "tensorflow==2.16.1"))[0]
    assert "has tensorflow-cpu and not tensorflow 2.16.1" in lock.notes[0]


def test_an_address_from_an_index_adds_no_line_to_a_requirements_file(shop):
    wheel = make_wheel(shop.folder, "lib", "1.0")
    tail = "sha256:0%0A--no-index"
    shop.index.add(wheel, url=f"/files/{tail}", hashes={}, **{"core-metadata": False})
    shop.index.serve(unquote(tail), wheel.read_bytes())
    assert re.fullmatch(r"lib==1\.0( \\\s+--hash=sha256:\w{64})?\n", requirement_line(shop.lock("lib").packages[0]))
