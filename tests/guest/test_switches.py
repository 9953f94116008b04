import pytest
from guest import jobs

FRAMEWORK = {
    "frame/__init__.py": "import os\nSEEN = os.environ.get('EARLY')\nfast = True\nfrom . import backend",
    "frame/backend.py": "enabled = True",
}


@pytest.fixture(params=jobs.PYTHONS)
def run(request, tmp_path):
    return lambda source, **hooks: jobs.run(tmp_path, source, FRAMEWORK, request.param, after_import=hooks)


def test_a_switch_is_set_by_the_probes_own_import_and_no_earlier(run):
    source = "import os; os.environ['EARLY'] = 'yes'; from frame import fast, SEEN; print(fast, SEEN)"
    assert run(source, frame="frame.fast = False").text("stdout") == "False yes\n"


def test_a_submodule_is_bound_under_its_full_name(run):
    result = run("import frame; print(frame.backend.enabled)", **{"frame.backend": "frame.backend.enabled = False"})
    assert result.text("stdout") == "False\n"


def test_looking_a_module_up_does_not_use_up_the_switch_or_change_its_loader(run):
    source = """
        import importlib.util
        importlib.util.find_spec("frame")
        import frame
        print(frame.fast, type(frame.__loader__).__name__)
    """
    assert run(source, frame="frame.fast = False").text("stdout") == "False SourceFileLoader\n"


def test_a_module_that_is_already_imported_is_switched_at_once(run):
    assert run("import os; print(os.marked)", os="os.marked = 1").text("stdout") == "1\n"


def test_a_switch_for_a_module_that_is_not_imported_does_nothing(run):
    result = run("import sys; print('frame' in sys.modules)", frame="1 / 0")
    assert (result.text("stdout"), result.status["exit_code"]) == ("False\n", 0)


def test_a_switch_that_fails_skips_the_run_even_if_the_probe_catches_errors(run):
    result = run("try:\n import frame\nexcept BaseException:\n pass", frame="frame.newer.enabled = False")
    assert result.status["exit_code"] == 125
    assert "frame.newer.enabled = False" in result.text("stderr")
