"""A bundle holds only what is known to be fit for the public, and what --include names."""

import gzip
import shlex
import zipfile

import pytest
from report.bundles import QUICK, VERIFY
from support.desk import Desk, returning, values
from support.index import LoopbackIndex

from bisect_env.secrets import known, scanner

AZURE = "Zm9v" * 21 + "Zg=="
SLACK = "https://hooks.slack.com/services/" + "T0AAAAAAA/B0BBBBBBB/notARealHook1x2y3z4"
FILES = {
    ".env.production": "DB_URL=postgres://app:Plum-1-unread@db/x\n",
    ".envrc": "export NOTE=Plum-2-unread\n",
    "secrets.toml": 'password = "Plum-3-unread"\n',
    "untouched.py": "# Plum-4-unread\n",
    "db.ini": "[db]\npassword = Plum-5-read\n",
    "kaggle.json": '{"username": "a", "key": "9f8e7d6c5b4a39281706f5e4d3c2b1a0"}',
    "data/customers.csv": "name,spent\nWilhelmina Quartz,7\n",
    "helper.py": "# Plum-6-imported\nSCALE = 1\n",
}
VARIABLES = {
    "MY_PWD": "hunter2hunter",
    "STORAGE": f"DefaultEndpointsProtocol=https;AccountName=acme;AccountKey={AZURE}",
    "NOTIFY": SLACK,
    "REGION": "plum-seven-land",
}
SCRIPT = """
import os, sys, helper, lib
api_key = "Plum-8-in-the-script"
def probe(bucket, metric_key):
    given = [bucket, api_key, *sys.argv[1:], *(os.environ[name] for name in %r)]
    given += [open(name).read() for name in ("db.ini", "kaggle.json")]
    print(*given, sep="\\n")
    print(*given, sep="\\n", file=sys.stderr)
    open("log.txt", "w").write("\\n".join(given))
    assert (bucket[-4:], sys.argv[2][-3:], os.environ["REGION"][-4:]) == ("nine", "ten", "land")
    assert metric_key == "accuracy"
    name = open("data/customers.csv").read().split("\\n")[1].split(",")[0]
    print(name, metric_key, lib.value() * helper.SCALE, "for", os.environ["MY_PWD"])
    return {"given": "\\n".join(given)}
"""
SECRETS = ["hunter2", AZURE, "notARealHook", "9f8e7d6c", "Plum-5", "Plum-8", "Plum-11", "Plum-12", "-unread"]
PRIVATE = ["plum", "Wilhelmina", "Quartz", "AccountName"]


def everything_in(folder):
    def content(path):
        if path.suffix in (".npz", ".whl"):
            return b"".join(map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist())).replace(b"\0", b"")
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    return {str(path): content(path).decode(errors="replace") for path in folder.rglob("*") if path.is_file()}


def found(planted, texts):
    return [(each, name) for name, text in texts.items() for each in planted if each.lower() in text.lower()]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A project with something made up in every input, searched twice: for people to read, and as JSON."""
    folder = tmp_path_factory.mktemp("disclosure")
    desk = Desk(folder / "desk", folder / "cache")
    desk.plant(values("0.5", "0.25"))
    for name, text in {**FILES, "probe.py": SCRIPT % list(VARIABLES)}.items():
        desk.write(text, f"project/{name}")
    words = [word for name, value in VARIABLES.items() for word in ("--env", f"{name}={value}")]
    words += ["--env", "KERAS_BACKEND=numpy", "--param", "bucket=s3://plum-nine", "--param", "metric_key=accuracy"]
    with LoopbackIndex() as index:
        for wheel in desk.wheels.iterdir():
            index.add(wheel, "2024-01-01")
        words += ["--project", "project", "--axis", "lib", "--output", "log.txt", *desk.flags, *QUICK, "--out", "out"]
        words += ["--extra-index-url", index.url.replace("://", "://me:Plum-11-index@")]
        arguments = ["--", "--customer", "plum-ten", "--api-key=Plum-12-argument"]
        done = [desk.call("run", "project/probe.py", *words, *more, *arguments) for more in ([], ["--json"])]
    assert done[1].json["outcome"] == "found"
    return desk, done


def test_no_secret_is_in_a_message_and_no_innocent_word_is_blanked(searched):
    _, (plain, as_json) = searched
    assert found(SECRETS, {"run": plain.out + plain.err, "--json": as_json.out + as_json.err}) == []
    assert "accuracy 0.5 -> 0.25" in plain.out
    settings = as_json.json["settings"]
    assert settings["param"]["metric_key"] == "accuracy"
    assert settings["env"] == dict.fromkeys(VARIABLES, "[redacted]") | {"KERAS_BACKEND": "numpy"}


def test_the_results_keep_only_the_files_that_a_run_opened_and_the_cache_no_printed_secret(searched):
    desk, _ = searched
    assert files_in(desk.folder / "out/probe") == {
        "probe.py",
        "helper.py",
        "db.ini",
        "kaggle.json",
        "data/customers.csv",
    }
    assert found(SECRETS, everything_in(desk.folder.parent / "cache/store")) == []


def test_a_bundle_holds_nothing_of_the_users_and_is_verified_from_the_results(searched):
    desk, _ = searched
    done = desk.call("report", "out", "--out", "public", *VERIFY)
    assert (done.code, "It had the reporter's files" in done.out) == (0, True), done.out
    assert found(SECRETS + PRIVATE, everything_in(desk.folder / "public") | {"report": done.out + done.err}) == []
    assert not [name for name in files_in(desk.folder / "public") if name.endswith((".whl", ".csv", ".ini", "log.txt"))]
    issue = (desk.folder / "public/issue.md").read_text()
    for lacking in ("`data/db.ini` is not in the bundle", "PARAM_BUCKET", "REGION", "output is not included"):
        assert lacking in issue
    assert 'os.environ["KERAS_BACKEND"] = "numpy"' in issue and "accuracy" in issue


def test_the_command_that_report_offers_adds_what_was_left_out_less_its_secrets(searched):
    desk, _ = searched
    offered = desk.call("report", "out", "--out", "whole").out.partition("bisect-env ")[2].partition("\n")[0]
    done = desk.call(*shlex.split(offered), "--include", "logs", "--include", "outputs", "--json", *VERIFY)
    assert (done.json["to_include"], done.json["verification"]["outcome"]) == ([], "verified")
    texts = everything_in(desk.folder / "whole")
    assert found(SECRETS, texts) == []
    assert {each for each, _ in found(["Wilhelmina", "plum-nine", "plum-ten", "plum-seven", "Plum-6"], texts)} == {
        "Wilhelmina", "plum-nine", "plum-ten", "plum-seven", "Plum-6"
    }  # fmt: skip
    assert {"bad/logs/cpu.stdout.txt", "bad/files/cpu/log.txt"} <= files_in(desk.folder / "whole")
    desk.call("report", "out", "--out", "whole")
    assert found(PRIVATE, everything_in(desk.folder / "whole")) == []


def test_a_name_that_the_probe_never_used_cannot_be_included(searched):
    done = searched[0].call("report", "out", "--out", "none", "--include", "db.imi")
    assert (done.code, "db.ini" in done.err) == (2, True)


def test_a_command_goes_out_as_typed_and_a_traceback_without_the_users_modules(desk):
    desk.plant({"1.0": returning(1), "1.1": "def value():\n    raise ValueError('no row ' + open('ids').read())\n"})
    desk.write("import lib\ndef go():\n    return lib.value()  # plum-comment\n", "helper.py")
    desk.write("import helper, subprocess, sys\nsubprocess.run(['cat', sys.argv[1]])\nhelper.go()", "main.py")
    desk.write("Plum-row-1", "ids")
    desk.write("read by another program", "notes")
    command = "python main.py notes --tag {tag} --token Plum-token-2"
    flags = ("--param", "tag=plum-tag", "--data", "ids", "--axis", "lib", "--good", "1.0", "--bad", "1.1")
    done = desk.call("run", "--cmd", command, *flags, *desk.flags, *QUICK, "--out", "out")
    assert "Plum-token" not in done.out + done.err
    assert "notes" in files_in(desk.folder / "out/probe")
    assert desk.call("report", "out", "--out", "public", *VERIFY).code == 0
    assert found(["plum"], everything_in(desk.folder / "public")) == []
    issue = (desk.folder / "public/issue.md").read_text()
    assert '"--tag", os.environ["PARAM_TAG"]' in issue and 'File "<site-packages>/lib/__init__.py"' in issue


@pytest.mark.parametrize(
    "line",
    [
        'tokenizer = "bert-base-uncased"; pad_token = "<pad>"; eos_token = "end-of-text"',
        'key = jax.random.PRNGKey(0); token = next_token; metric_key = "accuracy"; max_tokens = "123456"',
        'load("m", revision="3f9a1c0e7b2d4a6f3f9a1c0e7b2d4a6f3f9a1c0e", token=os.environ["HF_TOKEN"])',
        'print("password: %s" % name, 0.12345678901234567, "nvidia-cudnn-cu12==9.19.0.56")',
    ],
)
def test_the_scanner_leaves_ordinary_ml_code_alone(line):
    assert scanner.secrets(line, "train.py") == set()


def test_an_argument_is_a_secret_by_its_flag_or_its_looks():
    words = ["--epochs", "3", "--sort-key", "name", "--token", "abc-123", f"--hook={SLACK}", "3f9a1c0e7b2d4a6f"]
    assert known.in_command(words) == {"abc-123", SLACK, "3f9a1c0e7b2d4a6f"}
