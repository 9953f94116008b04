"""Checks a written image folder with BuildKit's parser and, where it is installed, shellcheck."""

import re
import shutil
import subprocess

import dockerfile


def problems(folder):
    steps = dockerfile.parse_file(str(folder / "Dockerfile"))
    found = [f"unknown: {step.cmd}" for step in steps if step.cmd.lower() not in dockerfile.all_cmds()]
    for step in steps:
        kind, first = step.cmd.upper(), step.value[0] if step.value else ""
        if kind == "FROM" and first == "$BASE":
            first = steps[0].value[0].removeprefix("BASE=").strip('"')
        if kind == "FROM" and (":" not in first or first.endswith(":latest")):
            found.append(f"not pinned: {first}")
        if kind == "COPY" and "--from=install" not in step.flags and not (folder / first).exists():
            found.append(f"not in the folder: {first}")
        if kind == "CMD" and not step.json:
            found.append("CMD goes through a shell")
    if [step.value for step in steps if step.cmd == "USER"][-1] != ("65534:65534",):
        found.append("it runs as root")
    wanted = re.findall(r"(?m)^\S.*", (folder / "requirements.txt").read_text())
    found += [f"not pinned: {line}" for line in wanted if "==" not in line and " @ " not in line]
    script = "\n".join(step.value[0] for step in steps if step.cmd == "RUN")
    checker = ["shellcheck", "--shell=bash", "--format=gcc", "-"] if shutil.which("shellcheck") else ["bash", "-n"]
    done = subprocess.run(checker, input=script, capture_output=True, text=True)
    return found + (done.stdout + done.stderr).splitlines()
