"""Runs the guest on a script, as a backend does, and reads back what it wrote."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from bisect_env.host import bundled
from bisect_env.model import codec
from bisect_env.model.run import Raised, Run


def old_pythons():
    """The oldest that pyenv has, and any named in BISECT_ENV_TEST_PYTHONS."""
    installed = sorted(Path.home().glob(".pyenv/versions/3.[5-8].*/bin/python"))[:1]
    return [*map(str, installed), *filter(None, os.environ.get("BISECT_ENV_TEST_PYTHONS", "").split(":"))]


PYTHONS = [sys.executable, *old_pythons()]


@dataclass
class Result:
    out: Path

    def text(self, name):
        return (self.out / name).read_text(encoding="utf-8")

    def json(self, name):
        return json.loads(self.text(name)) if (self.out / name).exists() else None

    @property
    def status(self):
        return self.json("status.json")

    @property
    def facts(self):
        return self.status["facts"]

    @property
    def raised(self):
        return self.json("raised.json")

    def as_run(self, **intended):
        ending = {key: self.status[key] for key in ("exit_code", "signal", "timed_out", "seconds", "peak_memory")}
        raised = self.raised and codec.loads(Raised, self.text("raised.json"))
        return Run(**ending, timeout=0, stdout="", stderr="", raised=raised, facts=self.facts, intended=intended)


def lay_out(folder, source, files=None, **job):
    for name in ("work", "home", "tmp", "out"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shutil.copytree(bundled.GUEST, folder / "guest", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in {"script.py": source, **(files or {})}.items():
        (folder / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "work" / name).write_text(textwrap.dedent(text), encoding="utf-8")
    usual = {"script": "script.py", "args": [], "is_function": "def probe(" in source, "offered": {}, "params": {}}
    usual |= {"env": {}, "timeout": 120, "lifeline": False, "device": "cpu"}
    (folder / "job.json").write_text(json.dumps(usual | job))


def command(folder, python=sys.executable):
    return [python, str(folder / "guest/supervise.py"), str(folder)]


def run(folder, source, files=None, python=sys.executable, **job):
    lay_out(folder, source, files, **job)
    done = subprocess.run(command(folder, python), env={"PATH": os.defpath}, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
    return Result(folder / "out")
