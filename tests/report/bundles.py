"""Makes a bundle, and runs its repro.py against a side's planted code with no install."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from bisect_env import cli

QUICK = ("--quick", "--min-rate", "0.99", "--confidence", "0.5")
VERIFY = ("--verify", "--backend", "venv")
EVERYTHING = tuple(f"--include={each}" for each in (".", "args", "logs", "outputs", "wheels"))
"""test_disclosure.py is about what is left out without these."""
SETUPS, LOCK = "boundaries/1/*/setup.json", ("setup", "lock")


def report(results, out, *flags):
    """In this process, which saves starting one."""
    return cli.main(["report", str(results), "--out", str(out), *EVERYTHING, *map(str, flags)])


def repro(bundle, side, packages=None, **env):
    """With the side's wheels, unpacked, and nothing else but the folder `packages`: not even this Python's own."""
    site = bundle.parent / f"{bundle.name}-{side}-site"
    for wheel in (bundle / side).glob("wheels/*.whl"):
        zipfile.ZipFile(wheel).extractall(site)
    python = Path(sys.base_prefix, "bin", "python3")
    variables = {"PYTHONPATH": f"{site}:{packages or site}", "PATH": os.environ["PATH"], **env}
    return subprocess.run([python, bundle / "repro.py"], env=variables, capture_output=True, text=True, cwd="/")


def assert_separates(bundle, sign="Reproduced: ", packages=None):
    good, bad = repro(bundle, "good", packages), repro(bundle, "bad", packages)
    text = (bundle / "repro.py").read_text()
    assert good.returncode == 0, good.stderr + text
    assert bad.returncode != 0, bad.stdout + text
    assert sign in bad.stderr, bad.stderr + text
    assert "does not tell the sides apart" not in (bundle / "issue.md").read_text()
    return bad


def edit(results, pattern, keys, value):
    """Sets one value in each JSON file that `pattern` matches."""
    for path in results.glob(pattern):
        inner = whole = json.loads(path.read_text())
        for key in keys[:-1]:
            inner = inner[key]
        inner[keys[-1]] = value
        path.write_text(json.dumps(whole))


def calling(body):
    return f"import lib\ndef probe(mode=None):\n    return {body}\n"
