"""Nothing loses finished work, or turns an accident into a verdict."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.desk import PRINTS, edges, returning, values
from support.wheels import make_wheel

from bisect_env.host.files import disk_usage

STEP = [("1.5", "1.6", "values", "changed")]
MB = 10**6


def words(desk, *more):
    return ["run", "probe.py", "--axis", "lib", *desk.flags, "--json", *more]


def processes_in(folder):
    """Those whose command line or working folder is below it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in (process / "cmdline").read_text(errors="replace") + os.readlink(process / "cwd"):
                found.append(process.name)
        except OSError:
            continue
    return found


def test_killed_again_and_again_it_still_ends_right_and_leaves_nothing(desk):
    desk.plant(values(*"111111222"))
    desk.write("import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\n" + PRINTS)
    cache, chance = Path(desk.env["BISECT_ENV_CACHE"]), random.Random(8)
    for _ in range(10):
        with desk.start(*words(desk, "--jobs", "2", "--out", "out")) as process:
            while process.poll() is None and not list(cache.glob("sessions/*/tmp*")):
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.6))
            process.kill()
    result = desk.run()
    assert edges(result) == STEP
    assert not result["boundaries"][0]["flaky"]
    assert {each["status"] for each in result["versions"]} == {"tested"}
    assert (os.listdir(cache / "sessions"), processes_in(cache)) == ([], [])
    assert [path.name for path in desk.folder.glob("out/.*")] == [".written.json"]


def test_sigterm_says_what_is_known_and_how_to_go_on(desk):
    flag = desk.write("", "stuck")
    desk.plant(values(*"111111222"))
    desk.plant({"1.6": returning(f"time.sleep(600) if os.path.exists({str(flag)!r}) else 2")})
    desk.write(PRINTS)
    with desk.start("run", "probe.py", "--axis", "lib", *desk.flags) as process:
        next(line for line in process.stderr if line.startswith("lib 1.4"))
        process.send_signal(signal.SIGTERM)
        said = process.stdout.read()
    assert process.returncode == 130
    assert "lib 1.4 -> 1.8" in said
    assert "the same command carries on" in said
    flag.unlink()
    assert edges(desk.run()) == STEP


def test_four_searches_share_a_cache_that_is_too_small(desk):
    desk.plant(values(*"111111222"))
    desk.write(PRINTS)
    flags = [["--cache-size", "0"], ["--cache-size", "0", "--fresh"], ["--env", "A=1"], []]
    searches = [desk.start(*words(desk, "--quick", "--out", "out", *own)) for own in flags]
    printed = [each.communicate() for each in searches]
    assert [each.returncode for each in searches] == [0] * 4, printed
    assert [edges(json.loads(out)) for out, _ in printed] == [STEP] * 4
    assert edges(json.loads((desk.folder / "out/result.json").read_text())) == STEP


def plant_large(desk, *results):
    for minor, result in enumerate(results):
        make_wheel(desk.wheels, "lib", f"1.{minor}", {"lib.py": returning(result), "weights": "x" * 10 * MB})
    desk.write(PRINTS)


def test_a_sweep_keeps_to_the_size_limit(desk):
    plant_large(desk, *"11122")
    result = desk.run("--cache-size", "25MB", "--quick", command="sweep")
    assert edges(result) == [("1.2", "1.3", "values", "changed")]
    assert 10 * MB <= disk_usage(Path(desk.env["BISECT_ENV_CACHE"])) < 25 * MB
    assert desk.run("--cache-size", "25MB", "--quick", command="sweep")["runs"] == 0
    desk.env["DOCKER_HOST"] = f"unix://{desk.folder.parent}/no.sock"
    assert desk.call("cache", "prune", "--cache-size", "1MB", "--json").json["bytes"]["packages"] < MB


def on_a_small_disk(desk, script):
    """`$SEARCH` sweeps, with its cache on a disk of 8 MB that is its own. `grow SIZE` gives that more."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("no user namespaces")
    os.mkdir(desk.env["BISECT_ENV_CACHE"])
    setup = 'mount -t tmpfs -o size=8m x "$BISECT_ENV_CACHE"; grow() { mount -o remount,size=$1 "$BISECT_ENV_CACHE"; }'
    search = " ".join([sys.executable, "-m", "bisect_env", "sweep", *words(desk, "--quick", "--jobs", "4")[1:]])
    command = ["unshare", "-rm", "sh", "-c", f"{setup}; {script}"]
    return subprocess.run(command, cwd=desk.folder, env=desk.env | {"SEARCH": search}, capture_output=True, text=True)


def test_a_full_disk_is_no_fact_and_one_that_holds_two_releases_is_enough(desk):
    plant_large(desk, *"111111222")
    done = on_a_small_disk(desk, '$SEARCH; echo "exit $?" >&2; grow 27m; $SEARCH')
    stopped = done.stderr.partition("exit 1\n")
    assert "the disk is full" in stopped[0] and stopped[1], done.stderr
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (edges(result), {each["status"] for each in result["versions"]}) == (STEP, {"tested"})


def test_an_unruly_probe_is_judged_all_the_same(desk):
    desk.plant(values("1", "bytearray(1 << 50)", "2"))
    desk.write("""
        import os, sys, time, lib
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)
        sys.stdout.buffer.write(b"\\xff\\xfe\\x1b[2J " + sys.stdin.read().encode())
        print(lib.value())
    """)
    done = desk.ask("run", "--quick", "--out", "out", stdin="typed by the user")
    result = json.loads((desk.folder / "out/result.json").read_text())
    assert edges(result) == [("1.0", "1.2", "values", "changed")]
    assert "out of memory" in result["versions"][1]["detail"]
    assert "\x1b" not in done.out + done.err
    assert not any(b"typed" in path.read_bytes() for path in desk.folder.glob("out/runs/*/*.stdout"))
    assert processes_in(desk.env["BISECT_ENV_CACHE"]) == []
