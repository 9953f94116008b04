import io
import tarfile

import pytest
from support.wheels import make_wheel

from bisect_env.errors import InfrastructureError, NoSolution, Untestable, UsageError
from bisect_env.model.environment import Package


@pytest.fixture
def shop(shop):
    for release, day in [
        ("1", "01-01"),
        ("2", "01-11"),
        ("3", "03-01"),
        ("4", "04-01"),
        ("5", "05-01"),
        ("6", "06-01"),
    ]:
        shop.add(f"dep {release}", f"2024-{day}")
    return shop


def test_a_release_gets_the_dependencies_of_its_day_and_two_more(shop):
    shop.add("lib 1.0", "2024-01-10", ["dep"])
    lock = shop.lock("lib")
    assert (lock.versions, lock.cutoff, lock.notes) == ({"dep": "2", "lib": "1.0"}, "2024-01-12T12:00:00Z", ())
    assert all(package.hashes[0].startswith("sha256:") for package in lock.packages)
    assert shop.lock("lib", deps="latest").versions["dep"] == "6"


def test_only_an_exact_pin_escapes_the_cutoff(shop):
    shop.add("lib 1.0", "2024-01-10")
    assert shop.lock("lib", ["dep==5"]).versions["dep"] == "5"
    assert shop.lock("lib", ["dep<=5"]).versions["dep"] == "2"


@pytest.mark.parametrize("floor", ["3", "4", "5", "6"])
def test_one_cutoff_is_relaxed_by_the_least(shop, floor):
    shop.add("other 1", "2024-01-01")
    shop.add("other 2", "2024-02-01")
    shop.add("lib 1.0", "2024-01-10", [f"dep>={floor}", "other"])
    lock = shop.lock("lib")
    assert lock.versions == {"dep": floor, "lib": "1.0", "other": "1"}
    assert lock.notes == (f"has dep {floor}, of 2024-0{floor}-01, as no earlier one fits",)


def test_a_release_candidate_is_no_way_to_meet_a_cutoff(shop):
    shop.add("dep 3rc1", "2024-01-05")
    shop.add("lib 1.0", "2024-01-10", ["dep>2"])
    shop.add("lib 2.0", "2024-01-10", ["dep==3rc1"])
    assert [lock.versions["dep"] for lock in shop.locks("lib")] == ["3", "3rc1"]


def test_sources_without_times_give_the_newest(shop):
    shop.add("lib 1.0", None, ["dep"])
    assert shop.lock("lib").cutoff is None
    assert shop.lock("lib").versions["dep"] == "6"


def test_a_dependency_without_times_is_still_found(shop):
    shop.add("private 1.0", None)
    shop.add("lib 1.0", "2024-01-10", ["private", "dep"])
    lock = shop.lock("lib")
    assert lock.versions == {"dep": "2", "lib": "1.0", "private": "1.0"}
    assert "gives no dates" in lock.notes[0]


def test_python_is_held_for_as_long_as_the_wheels_allow(shop):
    for release, pythons in [
        ("1", ["3.7", "3.8"]),
        ("2", ["3.8", "3.9"]),
        ("3", ["3.9", "3.10"]),
        ("4", ["3.9", "3.12"]),
    ]:
        shop.add(f"lib {release}", pythons=pythons)
    assert [cell.request.pythons[0].version for cell in shop.axis("lib").cells] == ["3.8", "3.9", "3.9", "3.9"]
    assert shop.axis("lib", python="3.12").cells[0].excluded == "no wheel for Python 3.12 on Linux x86_64"


def test_a_pure_wheel_gets_a_python_of_its_day_that_suits_the_pins(shop):
    shop.add("lib 1.0", "2020-06-01")
    shop.add("held 1.0", "2019-06-01", pythons=["3.7"])
    assert shop.lock("lib").python == "3.8"
    assert (shop.lock("lib", ["held==1.0"]).python, shop.lock("lib", ["held==1.0"]).notes) == ("3.7", ())


def test_another_python_is_taken_where_the_first_has_no_solution(shop):
    shop.add("lib 1.0", requires=["native"], pythons=["3.9", "3.10"], uploaded="2022-06-01")
    shop.add("native 1.0", pythons=["3.9"], uploaded="2022-01-01")
    lock = shop.lock("lib")
    assert (lock.python, lock.notes) == ("3.9", ("runs on Python 3.9, as 3.10 has no solution",))


def test_another_python_is_taken_where_the_first_cannot_be_had(shop):
    shop.add("lib 1.0", pythons=["3.9", "3.10"])
    request = shop.axis("lib").cells[0].request

    def lacking(*missing):
        def obtain(python):
            if python in missing:
                raise InfrastructureError(f"no {python}")

        return obtain

    assert shop.resolver().lock(request, lacking("3.10")).python == "3.9"
    with pytest.raises(InfrastructureError):
        shop.resolver().lock(request, lacking("3.9", "3.10"))


def test_a_release_that_never_had_a_wheel_comes_from_source(shop):
    shop.add_local("pure 2.0", tag="cp311-cp311-manylinux2014_x86_64")
    with tarfile.open(shop.folder / "wheels" / "pure-1.0.tar.gz", "w:gz") as archive:
        content = b"Metadata-Version: 2.2\nName: pure\nVersion: 1.0\n"
        entry = tarfile.TarInfo("pure-1.0/PKG-INFO")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    shop.add("lib 1.0", requires=["pure<2"])
    assert [(package.version, package.from_source) for package in shop.lock("lib").packages] == [
        ("1.0", False),
        ("1.0", True),
    ]


def test_a_companion_is_never_newer_than_its_lead_however_that_came_in(shop):
    for release in ("0.4.20", "0.4.21", "0.4.23"):
        shop.add(f"jaxlib {release}")
    for release in ("0.4.20", "0.4.22"):
        shop.add(f"jax {release}")
    shop.add("lib 1.0", requires=["jax<0.4.21"])
    assert [lock.versions["jaxlib"] for lock in shop.locks("jax")] == ["0.4.20", "0.4.21"]
    assert shop.lock("lib").versions["jaxlib"] == "0.4.20"
    with pytest.raises(NoSolution):
        shop.lock("jaxlib=0.4.23", ["jax"], python="3.11")
    assert shop.lock("jax=0.4.22", ["jaxlib==0.4.20"]).versions["jaxlib"] == "0.4.20"


def test_a_yanked_release_gets_the_parts_that_were_yanked_with_it(shop):
    shop.add("part 1.0", yanked=True)
    shop.add("lib 1.0", requires=["part==1.0"], yanked=True)
    assert shop.lock("lib").versions == {"lib": "1.0", "part": "1.0"}


def test_a_conflict_is_a_fact_about_the_version(shop):
    shop.add("lib 1.0", requires=["dep<2"])
    with pytest.raises(NoSolution, match="on dep<2") as raised:
        shop.lock("lib", ["dep==3"], python="3.11")
    assert isinstance(raised.value, Untestable)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(("wanted", "hint"), [("dap", "'dep'"), ("dep==7", "The nearest is 6")])
def test_a_mistyped_with_is_the_users_to_mend(shop, wanted, hint):
    shop.add("lib 1.0")
    with pytest.raises(UsageError) as raised:
        shop.lock("lib", [wanted])
    assert hint in raised.value.hint


def test_a_package_named_by_address_keeps_it(shop):
    shop.add("lib 1.0")
    url = make_wheel(shop.folder / "a b", "own", "1.0").as_uri()
    own = shop.lock("lib", [f"own @ {url}"]).packages[1]
    assert own == Package("own", "1.0", own.hashes, url)


def test_a_wheel_at_a_signed_address_is_not_taken_for_source(shop):
    shop.add("lib 1.0")
    wheel = make_wheel(shop.folder, "own", "1.0")
    shop.index.add(wheel)
    own = shop.lock("lib", [f"own @ {shop.index.address}/files/{wheel.name}?signature=1"]).packages[1]
    assert (own.name, own.from_source) == ("own", False)
