"""`explain` names code only if taking it back was seen to cure."""

import json
import os
import textwrap

import pytest
from explaining import packages
from support.desk import PRINTS

from bisect_env import load

pytestmark = pytest.mark.usefixtures("unpacked_once")

GOOD = '''
def scale(x, factor):
    """Scales."""
    total = x * factor
    return total


def value():
    base = 3
    return scale(base, 2.0)
'''
BAD = GOOD.replace("base = 3", "base = 4").replace("    return scale", "    unused = 0\n    return scale")


def code_of(result):
    return result["boundaries"][0]["code"]


def names(code):
    return {each["name"] for each in code["functions"]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("BISECT_ENV_TEST_SEEDS", len(packages.FAULTS)))))
def test_no_innocent_function_is_named_and_the_patch_cures(desk, plant, patched, seed):
    good, bad, guilty = packages.releases(seed)
    plant(desk, good, bad)
    code = code_of(desk.run("--explain", "--quick"))
    assert names(code) and names(code) <= guilty, (code, guilty)
    assert patched(bad, desk.folder / "out" / code["patch"]) == patched(good, None) != patched(bad, None)


def test_explain_adds_the_statement_the_call_and_the_patch_to_a_results_folder(desk, plant):
    plant(desk, GOOD, BAD)
    assert "Next: bisect-env explain out" in desk.ask("run", "--out", "out").out
    mine = desk.write("my notes", "out/boundaries/1/notes.txt")
    (desk.folder / "probe.py").unlink()
    done = desk.call("explain", "out")
    assert (done.code, "  Guilty: value in lib/__init__.py\n" in done.out) == (0, True), done
    code = load(desk.folder / "out").boundaries[0].code
    first = code.first_divergence
    assert (first.name, first.caller, first.what) == ("scale", "value", "`x` is 4, not 3")
    changed = [line for line in (desk.folder / "out" / code.patch).read_text().splitlines()[2:] if line[0] in "+-"]
    assert changed == ["-    base = 4", "+    base = 3"]
    assert "+    base = 3" in (desk.folder / "out/report.html").read_text()
    assert (desk.call("explain", "out", "--json").json["runs"], mine.read_text()) == (0, "my notes")

    for include, is_there in (([], False), (["--include", "wheels"], True)):  # lib may be the user's own
        assert desk.call("report", "out", "--out", "bundle", *include).code == 0
        issue = (desk.folder / "bundle/issue.md").read_text()
        assert ["base = 3" in issue, "Guilty" in issue, (desk.folder / "bundle/take-back.patch").exists()] == [
            is_there
        ] * 3


def test_in_a_container(docker_desk, plant):
    plant(docker_desk, GOOD, BAD, f"{PRINTS}# explained")
    assert names(code_of(docker_desk.run("--explain", "--quick"))) == {"value"}


def test_a_fix_is_explained_from_its_older_side(desk, plant):
    plant(desk, BAD.replace("base = 4", "base = {}['gone']"), GOOD)
    result = desk.run("--explain", "--quick")
    assert (result["boundaries"][0]["direction"], names(code_of(result))) == ("fixed", {"value"})


def test_a_crash_loses_none_of_the_trace(desk, plant):
    plant(desk, GOOD, GOOD.replace("    total =", "    __import__('os').abort()\n    total ="))
    assert names(code_of(desk.run("--explain", "--quick"))) == {"scale"}


def test_a_flaky_fault_gets_its_repeats(desk, plant):
    bad = BAD.replace("base = 4", "base = 3").replace(
        "x * factor", "x * factor + (__import__('os').urandom(1)[0] < 150)"
    )
    plant(desk, GOOD, bad)
    assert names(code_of(desk.run("--explain", "--quick", "--min-rate", "0.5", "--confidence", "0.998"))) == {"scale"}


def test_functions_that_run_only_together_are_named_as_a_group(desk, plant):
    plant(desk, GOOD, GOOD.replace("x, factor)", "x)").replace("* factor", "* 5").replace("base, 2.0", "base"))
    code = code_of(desk.run("--explain", "--quick"))
    assert list(map(set, code["coupled"])) == [names(code)] == [{"scale", "value"}]


def test_one_statement_is_found_among_functions_that_a_new_parameter_ties_together(desk, plant):
    bad = GOOD.replace("x, factor)", "x, factor, weight)").replace("2.0)", "2.0, 1)")
    plant(desk, GOOD, bad.replace("return total", "return total + weight"))
    code = code_of(desk.run("--explain", "--quick"))
    assert (names(code), code["coupled"]) == ({"scale"}, [])


def test_a_change_that_is_in_no_python_names_the_call_and_no_function(desk, plant):
    source = "import os\ndef kernel():\n    return float(open(os.path.dirname(__file__) + '/table').read())\n"
    source += GOOD.replace("base = 3", "base = kernel()")
    source = source.replace("def value():", "def log(n):\n    pass\ndef value():\n    log(1)")
    innocent = source.replace("log(1)", "log(2)")
    plant(desk, {"lib/__init__.py": source, "lib/table": "1"}, {"lib/__init__.py": innocent, "lib/table": "2"})
    code = code_of(desk.run("--explain", "--quick"))
    assert (code["functions"], code["patch"], "goes no further" in code["limits"][0]) == ([], None, True)
    assert (code["first_divergence"]["name"], code["first_divergence"]["in_result"]) == ("kernel", True)


DEEP = "def deep(x):\n    if x == 0:\n        pass\n" + "    elif x:\n        pass\n" * 520


@pytest.mark.parametrize(
    ("good", "old", "new", "guilty", "what"),
    [
        ("LOW, HIGH = 0, 3\n" + GOOD.replace("= 3", "= LOW + HIGH"), "0, 3", "0, 4", "LOW, HIGH", "`x` is 4, not 3"),
        ("_RAW = '3'\nBASE = int(_RAW)\n" + GOOD.replace("= 3", "= BASE"), "'3'", "'4'", "_RAW", "`x` is 4, not 3"),
        (
            "def make():\n    return 3\nB = make()\n" + GOOD.replace("= 3", "= B"),
            "n 3",
            "n 4",
            "make",
            "`x` is 4, not 3",
        ),
        (GOOD, "x * factor", "x / 0", "scale", "`result` is an exception, not 6"),
        (DEEP + GOOD.replace("= 3", "= deep(0) or 3"), "or 3", "or 4", "value", "`x` is 4, not 3"),
    ],
    ids=[
        "two names in one statement",
        "a constant made from another",
        "run at import",
        "a call that raises",
        "beside very deep code",
    ],
)
def test_other_kinds_of_change(desk, plant, good, old, new, guilty, what):
    plant(desk, good, good.replace(old, new))
    code = code_of(desk.run("--explain", "--quick"))
    assert (names(code), code["first_divergence"]["what"]) == ({guilty}, what)


def test_a_bundle_has_no_value_that_a_call_was_given(desk, plant):
    source = (
        "def known(name):\n    return name['Nowak'].istitle()\ndef value(name):\n    return known({'Nowak': name})\n"
    )
    desk.write("Kowalczyk", "patients.txt")
    plant(
        desk,
        source,
        source.replace(": name}", ": name + 'X'}"),
        "import lib\nprint(lib.value(open('patients.txt').read()))",
    )
    assert "Kowalczyk" in code_of(desk.run("--explain", "--quick"))["first_divergence"]["what"]
    desk.call("report", "out", "--out", "bundle", "--include", "wheels")
    issue = (desk.folder / "bundle/issue.md").read_text()
    assert ("Kowal" in issue, "known (called by value): `name` differs" in issue) == (False, True)


def test_a_fault_that_has_gone_away_is_blamed_on_nothing(desk, plant, tmp_path):
    (tmp_path / "switch").touch()
    plant(desk, GOOD, BAD.replace("base = 4", f"base = 3 + __import__('os').path.exists({str(tmp_path / 'switch')!r})"))
    desk.run("--quick")
    (tmp_path / "switch").unlink()
    done = desk.call("explain", "out", "--json")  # the search's runs are still stored
    assert (done.code, code_of(done.json)["functions"]) == (3, [])


def test_the_tries_are_limited_and_a_larger_limit_carries_on(desk, plant):
    plant(desk, GOOD, GOOD.replace("x, factor)", "x)").replace("* factor", "* 5").replace("base, 2.0", "base"))
    code = code_of(desk.run("--explain", "--quick", "--max-tries", "1"))
    assert (code["functions"], "--max-tries" in code["limits"][0]) == ([], True)
    assert names(code_of(desk.call("explain", "out", "--json").json)) == {"scale", "value"}
    assert names(code_of(desk.call("explain", "out", "--json", "--max-tries", "1").json)) == {"scale", "value"}


def test_variants_are_compared_inside_one_environment(desk, plant):
    source = """
        import numpy as np
        class Layer:
            def __init__(self, name):
                self.name = name
            def __call__(self, x, fused):
                return x * (1.5 if fused and self.name == "second" else 1)
        def value(fused):
            return Layer("third")(Layer("second")(Layer("first")(np.arange(9.0), fused), fused), fused)
    """
    desk.stock("numpy")
    plant(desk, *[textwrap.dedent(source)] * 2, "import lib, numpy\ndef probe(fused):\n    return lib.value(fused)")
    result = desk.run("--explain", "--variants", "fused=False,True")
    first = result["code"]["first_divergence"]
    assert (result["outcome"], first["layer"], first["in_result"]) == ("everywhere", "Layer 'second'", True)


def test_what_cannot_be_explained_is_refused_with_the_reason(desk, plant):
    plant(desk, GOOD, GOOD)
    desk.run()
    assert "nothing to explain" in desk.call("explain", "out").err
    plant(desk, GOOD, BAD, f"{PRINTS}import os\nos.environ['KEY']")
    desk.env["KEY"] = "hunter2-token"
    desk.run("--quick", "--env", "KEY")
    refused = desk.call("explain", "out")
    assert (refused.code, "pass --env KEY" in refused.err) == (2, True)
    assert names(code_of(desk.call("explain", "out", "--env", "KEY", "--json").json)) == {"value"}


def test_a_strangers_results_cannot_make_a_folder_writable(desk, plant, tmp_path):
    plant(desk, GOOD, BAD, f"{PRINTS}open({str(tmp_path / 'made')!r}, 'w')")
    result = desk.run("--quick")
    result["settings"]["writable"] = [str(tmp_path)]
    (desk.folder / "out/result.json").write_text(json.dumps(result))
    (desk.folder / "out/.written.json").unlink()
    assert (desk.call("explain", "out").code, (tmp_path / "made").exists()) == (0, False)


def test_the_script_is_cut_down_and_keeps_what_makes_it_the_same_fault(desk, plant):
    script = """
        import random, sys
        import lib

        def unused():
            return 1

        noise = random.random()
        noise = 0
        for _ in range(3):
            print("epoch", file=sys.stderr)
        values = [lib.value() + noise for _ in range(400)]
        print(sum(values))
    """
    plant(desk, GOOD, BAD, script)
    desk.run("--quick")
    assert "does not go with --writable" in desk.call("explain", "out", "--shrink", "--writable", "wheels").err
    code = code_of(desk.call("explain", "out", "--shrink", "--json").json)
    lines = (desk.folder / "out" / code["script"]).read_text().split("\n")
    assert list(filter(None, lines)) == [
        "import lib",
        "noise = 0",
        "values = [lib.value() + noise for _ in range(2)]",
        "print(sum(values))",
    ]
    assert desk.call("report", "out", "--out", "bundle").code == 0
    issue = (desk.folder / "bundle/issue.md").read_text()
    assert issue.index("range(2)") < issue.index("range(400)")
