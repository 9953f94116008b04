"""Planted secrets, and innocent text that looks like them."""

import gzip
import json
import socket
import zipfile
from pathlib import Path

import certifi
import numpy as np
import pytest
from compare import bench
from report.bundles import EVERYTHING
from report.findings import finding
from support.desk import values
from support.index import LoopbackIndex

from bisect_env import cli
from bisect_env.backends import templates
from bisect_env.compare.numbers import CHUNK
from bisect_env.compare.text import Printed as Said
from bisect_env.model.probe import Probe
from bisect_env.model.record import Case, Record
from bisect_env.report.privacy import said, scrubbing, user_files
from bisect_env.settings.schema import Settings
from bisect_env.supply.sources import Sources

HF = "hf_" + "aB3" * 11


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def scrubber(user="zelda", host="hyrule-7.corp.example", home="/srv/people/zoë", **settings):
        for name, value in {"USER": user, "LOGNAME": user, "HOME": home, "NETRC": str(tmp_path / "netrc")}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        return scrubbing.scrubber(Settings(**settings))

    return scrubber


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("by zelda on hyrule-7.corp.example.", "by [user] on [host]."),
        ("/scratch/zelda_runs/x, Zelda@hyrule-7:", "/scratch/[user]_runs/x, [user]@[host]:"),
        ("File '/srv/people/zoë/a.py'", "File '~/a.py'"),
        (r'{"p": "x\n/srv/people/zo\u00eb/a", "u": "x\nzelda"}', r'{"p": "x\n~/a", "u": "x\n[user]"}'),
        ("file:///srv/people/zo%C3%AB/w /home/other/x", "file://~/w ~/x"),
        (
            "uname_result(system='Linux', node='a-worker', release='6')",
            "uname_result(system='Linux', node='[host]', release='6')",
        ),
        ("https://me:pw@h/x?token=abcdef123&page=2", "https://h/x?token=[redacted]&page=2"),
        (f"with {HF}!", "with [redacted]!"),
        ("Authorization: Bearer abc.def.ghi", "Authorization: Bearer [redacted]"),
        ("API_KEY=0123456789abcdef0 x", "API_KEY=[redacted] x"),
    ],
)
def test_what_is_private_goes(machine, text, public):
    assert machine()(text) == public


@pytest.mark.parametrize(("user", "host"), [("root", "keras"), ("test", "localhost"), ("max", "vm"), ("lib", "found")])
def test_innocent_text_stays(machine, user, host):
    text = (
        "keras 3.1: root mean square, max diff 1e-3 in test_x.py::test (found in lib); /rootfs /a/root <home>/x "
        "https://example.org/home/page vm.overcommit llvm token = tokenizer_for_bert2(x) pad_token='<pad>' 0.123456"
    )
    env = {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "123456", "KERAS_BACKEND": "keras", "DB_PASSWORD": "123456"}
    assert machine(user, host, "/root", env=env, axis=("lib",))(text) == text


def test_an_ordinary_name_goes_where_it_is_named_as_one(machine):
    scrub = machine("test", "keras", "/root")
    assert scrub("hostname: keras, USER=test, /root/x") == "hostname: [host], USER=[user], ~/x"


def test_json_stays_whole_whatever_the_secret(machine):
    scrub = machine(env={"MY_TOKEN": 'a"b\\c d', "PIN_SECRET": "123456", "ID": "3f9a1c0e7b2d4a6f"})
    found = json.loads(scrub.json({"n": 123456, "t": ['a"b\\c d', json.dumps('a"b\\c d'), "3f9a1c0e7b2d4a6f"]}))
    assert found == {"n": 123456, "t": ["[redacted]", '"[redacted]"', "[redacted]"]}


def record(text, spelling=None):
    return Said("stdout", "print(x)  # zelda", 1, text, spelling, ())


def test_records_lose_what_the_logs_lose_however_it_is_escaped(machine):
    scrub, secret = machine(env={"MY_TOKEN": 'a"b\\c d'}), 'a"b\\c d'
    kept = said.public([record(json.dumps(secret), repr([secret, "/srv/people/zoë/a"]))], scrub)
    assert json.loads(kept) == ["stdout", "print(x)  # [user]", 1, '"[redacted]"', "['[redacted]', '~/a']", []]


def test_records_are_withheld_where_a_secret_runs_over_several(machine):
    lines = ["-----BEGIN PRIVATE KEY-----\n", "AAAA\n", "-----END PRIVATE KEY-----\n"]
    assert said.public(list(map(record, lines)), machine()) is None


def test_the_files_that_a_run_touched_outside_lose_their_home(machine):
    run = bench.run(read_outside={"/srv/people/zoë/a.pkl": 1.0}, wrote_outside=("/scratch/zelda/b",))
    found = json.loads(machine().json(run))
    assert (found["read_outside"], found["wrote_outside"]) == ({"~/a.pkl": 1.0}, ["/scratch/[user]/b"])


def test_a_vendors_index_stays_though_the_user_named_it():
    public, own = "https://vendor.example/whl/cpu", "https://own.example/simple"
    record = Record(finding("+x"), Case(Probe("", {}), indexes=(public,)), (), {})
    scrub = user_files.scrubber_for(scrubbing.Scrubber(places=dict.fromkeys([public, own], "[index]")), record)
    assert (scrub(public), scrub(own)) == (public, "[index]")


def test_a_binary_output_keeps_its_length_and_loses_the_home(machine, tmp_path):
    content = b"\0" * (CHUNK - 5) + "/srv/people/zoë/a.py".encode()
    user_files.copy_written(np.frombuffer(content, np.uint8), tmp_path / "profile", machine())
    assert (tmp_path / "profile").read_bytes() == content[: CHUNK - 5] + b"*" * 16 + b"/a.py"


def test_a_key_among_the_certificates_stays_here(tmp_path):
    pem = "-----BEGIN {0}-----\nAAAA\n-----END {0}-----\n"
    (tmp_path / "ca").write_text(pem.format("RSA PRIVATE KEY") + pem.format("CERTIFICATE"))
    assert templates.network_files(Sources(ca_bundle=tmp_path / "ca")) == {"ca.pem": pem.format("CERTIFICATE").encode()}


PROBE = """
import json, os, sys, lib
KEY = "%s"
def probe():
    known = [open("notes.txt").read(), os.environ["ACME_TOKEN"], os.environ["PASSED"], KEY, *sys.argv]
    known += ["Zelda" + "fitz", "hy" + "rule-7"]
    print(*known, json.dumps(known), known)
    print(*known, file=sys.stderr)
    open("log.txt", "w").write(" ".join(known))
    return {"x": lib.value(), "said": " ".join(known)}
"""


def test_nothing_planted_reaches_the_results_or_the_bundle(desk, tmp_path):
    home = tmp_path / "homes" / "zeldafitz"
    home.mkdir(parents=True)
    (home / ".netrc").write_text("machine packages.invalid login me password netrc-pass-1\n")
    (home / "ca.pem").write_text("# Our Own Authority\n" + Path(certifi.where()).read_text())
    desk.env |= {
        "HOME": str(home),
        "USER": "zeldafitz",
        "HOSTNAME": "hyrule-7",
        "https_proxy": "http://me:proxy-pass-2@127.0.0.1:9",
        "SSL_CERT_FILE": str(home / "ca.pem"),
        "CI_JOB_TOKEN": "host-token-3",
        "PASSED": "passed-on-4",
        "UNRELATED": "host-variable-5",
    }
    printed = ["netrc-pass-1", "proxy-pass-2", "host-token-3", "index-pass-6", str(home)]
    desk.plant(values("1", "2"))
    desk.write(" ".join(printed), "notes.txt")
    desk.write(PROBE % HF)
    with LoopbackIndex() as index:
        for wheel in desk.wheels.iterdir():
            index.add(wheel, "2024-01-01")
        desk.flags[-2:] = ["--index-url", index.url.replace("://", "://me:index-pass-6@")]
        flags = ("--env", 'ACME_TOKEN=given"é-7', "--env", "PASSED", "--output", "log.txt", "--min-rate", "0.99")
        assert desk.run("--quick", *flags, "--", "--api-key", "argument-8")["outcome"] == "found"
    assert cli.main(["report", str(desk.folder / "out"), "--out", str(desk.folder / "bundle"), *EVERYTHING]) == 0
    planted = [*printed, "passed-on-4", "host-variable-5", "é-7", "u00e9-7", "argument-8", HF, "zeldafitz", "hyrule"]
    planted += ["Our Own Authority", index.address, desk.env["BISECT_ENV_CACHE"]]
    written = [path for name in ("out", "bundle") for path in (desk.folder / name).rglob("*") if path.is_file()]
    for path in written:
        content = path.read_bytes()
        if path.suffix == ".npz":
            content = b"".join(map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist()))
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        assert [each for each in planted if each.lower().encode() in content.lower()] == [], path
        assert path.suffix != ".json" or json.loads(content)
    assert b"[redacted]" in gzip.decompress(next(desk.folder.glob("out/said/*")).read_bytes())
    assert "[redacted]" in (desk.folder / "bundle/bad/files/cpu/log.txt").read_text()
    text = (desk.folder / "bundle/issue.md").read_text()
    assert ("-e ACME_TOKEN -e ARG_2 -e PASSED" in text, "in place of a private value" in text) == (True, True)
