"""Two freeze files as an axis: each side's lock holds what its file says, or a note says why not."""

import pytest

from bisect_env.resolve.plan.files import FilePlanner
from bisect_env.settings import layers
from bisect_env.supply.index import Index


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
