"""A run gets the package that is varied, and neither caching nor a secret shows in its result."""

import pytest
from support.shop import shop as shop

from bisect_env.backends import masking
from bisect_env.backends.base import Job, Supplies
from bisect_env.backends.venv import VenvBackend
from bisect_env.errors import Untestable, UsageError
from bisect_env.host import processes
from bisect_env.model.probe import Probe
from bisect_env.settings.schema import Settings
from bisect_env.supply import pythons


def printed(shop, texts, with_=(), **settings):
    for name, text in texts.items():
        (shop.folder / name).parent.mkdir(exist_ok=True)
        (shop.folder / name).write_text(text)
    settings = Settings(axis=("lib",), **settings)
    supplies = Supplies.create(settings, shop.catalog, shop.cache, shop.sources, None, None, print)
    job = Job(Probe("p.py", {name: shop.folder / name for name in texts}), 60)
    with shop.cache.scratch() as folder:
        VenvBackend(supplies).run(shop.lock("lib", with_, python=pythons.RUNNING), job, folder)
        return (folder / "out/stdout").read_text()


@pytest.fixture(autouse=True)
def real_pauses(shop, monkeypatch):
    monkeypatch.setattr(processes, "pause", processes.STOP.wait)


def test_a_vendored_copy_of_what_is_varied_is_refused(shop):
    shop.add("lib 1.0", files={"lib_core/__init__.py": "", "tests/__init__.py": "", "tests/a.py": ""})
    script = "import sys\nsys.path.insert(0, 'vendor')\nimport lib_core"
    with pytest.raises(UsageError, match=r"took lib, which is varied, from .*vendor/lib_core\.py"):
        printed(shop, {"p.py": script, "vendor/lib_core.py": ""})


def test_a_version_whose_files_another_package_replaces_is_untestable(shop):
    shop.add("lib 1.0", files={"lib/__init__.py": "one = 1"})
    shop.add("lib-nightly 9", files={"lib/__init__.py": "one = 9"})
    with pytest.raises(Untestable, match="lib-nightly is installed too"):
        printed(shop, {"p.py": ""}, ["lib-nightly"])


def test_a_first_run_does_not_fail_for_want_of_bytecode(shop):
    shop.add("lib 1.0", files={"lib.py": r"digit = '\d'"})
    script = "import warnings\nwarnings.simplefilter('error')\nimport lib\nprint(lib.digit)"
    assert printed(shop, {"p.py": script}) == "\\d\n"


def test_a_python_that_is_installed_where_images_have_theirs_needs_no_other(shop, monkeypatch):
    monkeypatch.setattr(pythons, "IN_IMAGE", str(pythons.installed(pythons.RUNNING).executable.parents[1]))
    monkeypatch.delattr(pythons, "fetched")
    shop.add("lib 1.0", files={"lib.py": ""})
    script = "import lib, os\nprint(os.path.exists(lib.__spec__.cached))"
    assert printed(shop, {"p.py": script}, metric="time") == "True\n"


def test_no_password_of_a_page_is_among_uvs_arguments(shop, monkeypatch):
    commands, run = [], processes.run
    monkeypatch.setattr(processes, "run", lambda command, **how: commands.append(command) or run(command, **how))
    shop.add("lib 1.0", on=shop.vendor, requires=["dep"])
    folder = shop.add_local("dep 1.0").parent.rename(shop.folder / "a, b%20 é")
    shop.use(find_links=(f"{shop.vendor.url.rstrip('/')}/lib/".replace("://", "://me:hunter,2@"), str(folder)))
    assert printed(shop, {"p.py": "print(1)"}) == "1\n"
    assert "hunter" not in str(commands)


def test_a_secret_across_two_windows_is_masked(tmp_path, monkeypatch):
    monkeypatch.setattr(masking, "_WINDOW", 8)
    (tmp_path / "stdout").write_text("12345hunter2, hunter2")
    masking.mask(tmp_path, ["hunter2"])
    assert (tmp_path / "stdout").read_text() == "12345*******, *******"
