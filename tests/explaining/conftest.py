import subprocess

import pytest
from support.desk import PRINTS
from support.wheels import make_wheel


@pytest.fixture
def plant():
    """Two releases of lib, from their files."""

    def plant(desk, good, bad, script=PRINTS):
        for version, files in (("1.0", good), ("1.1", bad)):
            make_wheel(desk.wheels, "lib", version, files if isinstance(files, dict) else {"lib/__init__.py": files})
        desk.write(script)

    return plant


@pytest.fixture
def patched(tmp_path):
    """Applies a patch to a release's files with the real `patch`, and gives what lib.value() then prints."""

    def patched(files, patch):
        for name, text in files.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_text(text)
        if patch:
            subprocess.run(["patch", "-s", "-p1", "--binary", "-i", patch], cwd=tmp_path / "site", check=True)
        command = ["python3", "-B", "-c", PRINTS]
        return subprocess.run(command, cwd=tmp_path / "site", check=True, capture_output=True, text=True).stdout

    return patched
