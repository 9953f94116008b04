"""Pages of the simple API."""

import json
import re

import pytest
from packaging.version import Version
from support.mangle import mangled

from bisect_env.resolve import releases, wheels
from bisect_env.supply import pages
from bisect_env.supply.index import Index
from bisect_env.supply.pages import File

SHA = "ab" * 32
WHEEL = "my_lib-1.0+cpu-py3-none-any.whl"
EXPECTED = (
    File(WHEEL, "1.0+cpu", "2024-01-10T11:00:00Z", ">=3.8", True, SHA),
    File("My.Lib-2.0.tar.gz", "2.0"),
)
JSON = json.dumps(
    {
        "meta": {"api-version": "1.99"},
        "files": [
            {
                "filename": WHEEL,
                "hashes": {"sha256": SHA},
                "requires-python": ">=3.8",
                "upload-time": "2024-01-10T12:00:00.123456+01:00",
                "yanked": "broken",
            },
            {"filename": "My.Lib-2.0.tar.gz", "hashes": {"md5": "0"}, "requires-python": None, "yanked": False},
            {"filename": "other-3.0.tar.gz", "hashes": {}},
            {"filename": "my_lib-4.0-py3-none-any\n--no-index.whl", "hashes": {}},
            {"filename": "my_lib-5.0-py3-none-/../any.whl", "hashes": {}},
        ],
    }
)
HTML = f"""<html><head><meta name="pypi:repository-version" content="1.99"></head><body><a href="../">..</a>
<a href="/a/my_lib-1.0%2Bcpu-py3-none-any.whl?token=a/b#sha256={SHA}" data-requires-python="&gt;=3.8" data-yanked
   data-upload-time="2024-01-10T11:00:00Z">my_lib-1.0+cpu-py..&gt;</a>
<A HREF='My.Lib-2.0.tar.gz#sha256=no hash'>
  My.Lib-2.0.tar.gz
</A></body></html>"""
BOTH = pytest.mark.parametrize(("text", "kind"), [(JSON, pages.JSON), (HTML, "text/html")], ids=["json", "html"])


@BOTH
def test_both_forms_say_the_same(text, kind):
    assert pages.read(text.encode(), kind, "my-lib") == EXPECTED


@BOTH
def test_a_later_major_version_is_refused(text, kind):
    with pytest.raises(ValueError, match=r"version 2\.0"):
        pages.read(text.replace("1.99", "2.0").encode(), kind, "my-lib")


@BOTH
def test_any_page_is_refused_or_gives_files_that_can_be_planned_with(shop, text, kind):
    for variant in mangled(text, 300):
        try:
            found = pages.read(variant.encode(), kind, "my-lib")
        except ValueError:
            continue
        wheels.usable(found, "3.11", shop.target)
        assert (releases.cutoff(found) is None) == (not any(file.uploaded for file in found))
        for file in found:
            assert re.fullmatch(r"[\w.+!-]+", file.filename + (file.sha256 or "")) and Version(file.version)


def test_what_is_no_name_reaches_no_address_and_no_path(shop):
    assert Index(shop.sources, shop.cache).releases("../lib?x") == {}
    assert shop.index.requests == []
