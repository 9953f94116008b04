import pytest
from support.shop import CUDA, installation

from bisect_env.errors import UsageError


@pytest.fixture
def shop(shop):
    for release, day in [("1.0", "01-10"), ("1.9", "02-10"), ("1.10", "03-10"), ("2.0rc1", "04-01"), ("2.0", "04-10")]:
        shop.add(f"lib {release}", f"2024-{day}", ["dep"], yanked=release == "1.9")
    for release, day in [("1", "01-01"), ("2", "03-01"), ("3", "06-01")]:
        shop.add(f"dep {release}", f"2024-{day}")
    return shop


def values(axis):
    return [cell.value for cell in axis.cells]


@pytest.mark.parametrize(
    ("spec", "flags", "expected"),
    [
        ("lib", {}, ["1.0", "1.9", "1.10", "2.0"]),
        ("LIB>=1.9,<2", {}, ["1.9", "1.10"]),
        ("lib=2.0,1.0.0", {}, ["1.0", "2.0"]),
        ("lib>1.9", {"pre": True}, ["1.10", "2.0rc1", "2.0"]),
        ("lib", {"good": "1.10"}, ["1.10", "2.0"]),
        ("lib", {"bad": "1.9"}, ["1.0", "1.9", "1.10", "2.0"]),
        ("lib", {"good": "1.10", "bad": "2.0rc1"}, ["1.10", "2.0rc1"]),
        ("python>=3.9,<=3.11", {}, ["3.9", "3.10", "3.11"]),
        ("python=3.12,3.9.18", {}, ["3.9", "3.12"]),
        ("env:MODE=b,a,", {}, ["b", "a", ""]),
        ("env:MODE=c,b,a", {"good": "a", "bad": "b"}, ["b", "a"]),
        ("image=x/y:2,x/y:1", {}, ["x/y:2", "x/y:1"]),
        ("date=2024-02-28..2024-03-01", {"with_": ["lib"]}, ["2024-02-28", "2024-02-29", "2024-03-01"]),
    ],
)
def test_values_in_order(shop, spec, flags, expected):
    assert values(shop.axis(spec, **flags)) == expected


def test_labels_skips_and_yanked_releases_are_marked(shop):
    axis = shop.axis("lib", good="2.0", bad="1.0", skip=["1.10"])
    assert (axis.good, axis.bad, axis.kind) == (3, 0, "package")
    assert [(cell.yanked, cell.excluded) for cell in axis.cells[1:3]] == [(True, None), (False, "skipped")]
    assert shop.lock("lib=1.9").versions["lib"] == "1.9"


@pytest.mark.parametrize(
    ("spec", "flags", "said", "hint"),
    [
        ("lob", {}, "no package 'lob'", "'lib'"),
        ("sklearn", {}, "no package 'sklearn'", "'scikit-learn'"),
        ("cudn", {}, "no package 'cudn'", "'cudnn'"),
        ("lib=1.5", {}, "no version 1.5", "1.0 and 1.9"),
        ("lib>=3", {}, "no release of lib", "2.0"),
        ("lib<2", {"bad": "2.0"}, "not on the axis", ""),
        ("lib", {"good": "1.0", "bad": "1.0"}, "both", ""),
        ("lib", {"good": "1.0", "skip": ["1.0"]}, "skipped and labelled", ""),
        ("lib>>1", {}, "cannot read", "NAME"),
        (["lib", "lib>1"], {}, "twice", ""),
        ("python=3.99", {}, "no version 3.99", "3.15"),
        ("env:A", {}, "cannot read", "env:NAME=a,b"),
        ("env:1A=x", {}, "cannot read", "env:NAME=a,b"),
        ("env:A=on,off", {"bad": "of"}, "not on the axis", "'off'"),
        ("image=a b", {}, "cannot read", ""),
        ("date=2024-13-01..2024-14-01", {}, "not a date", "date="),
        ("date=2024-02-01..2024-01-01", {}, "backwards", "earlier"),
        ("date=2024-02-01..2999-01-01", {}, "future", ""),
        ("cudnn", {}, "needs a CUDA GPU", "--device cuda"),
        ("rocm", {"gpu": CUDA}, "needs a ROCm GPU", "--device rocm"),
        ("cudnn", {"gpu": CUDA, "with_": ["lib"]}, "needs a framework", "--with"),
        ("python", {"inherited": installation()}, "--inherit", ""),
        ("lib", {"inherited": installation(), "python": "3.9"}, "Python 3.12", ""),
        (["image=a,b", "python"], {}, "each image", ""),
    ],
)
def test_bad_input_is_named_with_the_nearest_choice(shop, spec, flags, said, hint):
    with pytest.raises(UsageError) as raised:
        shop.axis(spec, **flags)
    assert said in str(raised.value)
    assert hint in (raised.value.hint or "")


def test_another_axis_follows_inside_its_range(shop):
    assert [lock.versions["dep"] for lock in shop.locks(["lib=1.0,2.0", "dep"])] == ["1", "2"]
    assert [lock.versions["dep"] for lock in shop.locks(["lib=1.0,2.0", "dep<2"])] == ["1", "1"]


def test_listed_axes_follow_at_their_first_value(shop):
    (cell,) = shop.axis(["lib=1.0", "dep=3,2", "env:A=x,y", "python=3.10,3.9"]).cells
    assert (cell.request.requirements, cell.env) == (("dep==2", "lib==1.0"), {"A": "x"})
    assert [option.version for option in cell.request.pythons] == ["3.9"]


def test_a_cell_of_a_grid_is_the_same_along_either_axis(shop):
    planner = shop.planner(["lib=1.0,2.0", "dep"], bad="2.0")
    along_dep = planner.axis("dep", {"lib": "2.0"})
    assert (values(along_dep), along_dep.bad) == (["1", "2", "3"], None)
    assert along_dep.cells[2].request == planner.axis("lib", {"dep": "3"}).cells[1].request


def test_the_date_axis_dates_everything(shop):
    locks = shop.locks("date=2024-01-10,2024-03-09,2024-06-01", ["lib"], deps="latest")
    assert [(lock.versions["lib"], lock.versions["dep"]) for lock in locks] == [
        ("1.0", "1"),
        ("1.0", "2"),
        ("2.0", "3"),
    ]
    assert shop.axis("date=2024-01-09", ["lib"]).cells[0].excluded == "lib was not released yet"


def test_the_date_axis_refuses_sources_without_dates(shop):
    shop.add_local("own 1.0")
    with pytest.raises(UsageError, match="upload times"):
        shop.axis("date=2024-01-01..2024-02-01", ["own"])


def test_a_variable_changes_nothing_else(shop):
    axis = shop.axis("env:MODE=a,b", ["lib==1.0"])
    assert [cell.env for cell in axis.cells] == [{"MODE": "a"}, {"MODE": "b"}]
    assert axis.cells[0].request == axis.cells[1].request
    assert axis.kind == "variable"
    assert shop.lock("env:MODE=a", ["lib==1.0"]).versions["dep"] == "1"


def test_the_python_axis_holds_the_newest_framework_that_fits(shop):
    shop.add("torch 2.1.0", pythons=["3.9", "3.10", "3.11"])
    shop.add("torch 2.9.0", "2025-10-01", pythons=["3.10", "3.11"])
    assert shop.axis("python>=3.9,<=3.11", ["torch"]).notes == ("torch is held at 2.1.0.",)
    locks = shop.locks("python=3.10,3.11", ["torch"])
    assert [(lock.python, lock.versions["torch"]) for lock in locks] == [("3.10", "2.9.0"), ("3.11", "2.9.0")]
    assert "no wheel for Python 3.9" in shop.axis("python=3.9", ["torch==2.9.0"]).cells[0].excluded


def test_an_image_cell_is_prebuilt(shop):
    (cell,) = shop.axis("image=vendor/stack:24.01", ["lib"]).cells
    assert (cell.request.system.image, cell.request.system.prebuilt) == ("vendor/stack:24.01", True)
