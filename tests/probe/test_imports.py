import pytest

from bisect_env.probe import imports

TABLE = {"sklearn": ["scikit-learn"], "cv2": ["opencv-python-headless", "opencv-python"]}


def undeclared(modules, declared=()):
    return imports.undeclared(modules, declared, lambda module: TABLE.get(module, ()))


@pytest.fixture
def install(tmp_path, monkeypatch):
    def installed(name, module, from_url=False):
        folder = tmp_path / f"lib/python3.11/site-packages/{name}-1.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (folder / "RECORD").write_text(f"{module}/__init__.py,,\n")
        if from_url:
            (folder / "direct_url.json").write_text("{}")

    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    imports._installed_providers.cache_clear()
    yield installed
    imports._installed_providers.cache_clear()


def test_the_table_gives_the_usual_package_unless_another_is_declared():
    assert undeclared(["sklearn", "cv2"]) == ({"cv2": "opencv-python-headless", "sklearn": "scikit-learn"}, [])
    assert undeclared(["cv2", "my_lib"], {"opencv-python", "my-lib"}) == ({}, [])


def test_the_active_environment_is_asked_next_and_no_name_is_guessed(install):
    install("Fancy_Dist", "fancy")
    install("private", "private", from_url=True)
    install("one", "shared_name")
    install("two", "shared_name")
    assert undeclared(["fancy", "private", "shared_name", "unheard_of"]) == (
        {"fancy": "fancy-dist"},
        ["private", "shared_name", "unheard_of"],
    )
