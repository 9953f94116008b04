"""An index that lags, fails or gives odd addresses leads to no wrong lock."""

import re
from urllib.parse import unquote

import pytest
from support.wheels import make_wheel

from bisect_env.errors import NoSolution, Untestable
from bisect_env.supply.unpack import requirement_line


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


def test_an_address_from_an_index_adds_no_line_to_a_requirements_file(shop):
    wheel = make_wheel(shop.folder, "lib", "1.0")
    tail = "sha256:0%0A--no-index"
    shop.index.add(wheel, url=f"/files/{tail}", hashes={}, **{"core-metadata": False})
    shop.index.serve(unquote(tail), wheel.read_bytes())
    assert re.fullmatch(r"lib==1\.0( \\\s+--hash=sha256:\w{64})?\n", requirement_line(shop.lock("lib").packages[0]))
