import random
from dataclasses import replace

import numpy as np
import pytest
from guest import jobs

from bisect_env.compare import endings

DRAWS = "import random; print(random.random())"


def printed(folder, source, files=None, **job):
    result = jobs.run(folder, source, files, **{"seed": True} | job)
    assert result.status["exit_code"] == 0, result.text("stderr")
    return result.text("stdout").split(), result.json("extras.json")["draws"]


@pytest.mark.parametrize("python", jobs.PYTHONS)
def test_every_python_process_is_seeded_and_keeps_its_own_sitecustomize(tmp_path, python):
    source = f"""
        import subprocess, sys, sitecustomize
        print(sitecustomize.OWN, "random" in sys.modules and "early", any(p.endswith("guest") for p in sys.path))
        {DRAWS}
        sys.stdout.flush()
        subprocess.check_call([sys.executable, "-c", {DRAWS!r}])
    """
    env = {"PYTHONPATH": str(tmp_path / "work/site")}
    words, draws = printed(tmp_path, source, {"site/sitecustomize.py": "OWN = 'own'"}, python=python, env=env)
    assert words == ["own", "False", "False", *[str(random.Random(0).random())] * 2]
    assert list(draws) == ["random"]


def test_forks_draw_alike_in_every_run_and_unlike_each_other(tmp_path):
    source = """
        import os, random
        for _ in range(2):
            if not os.fork():
                os.write(1, b"%f " % random.random())
                os._exit(0)
            os.wait()
    """
    one, other = (printed(tmp_path / name, source)[0] for name in "ab")
    assert one == other
    assert len(set(one)) == 2


def test_another_seed_reaches_every_generator(tmp_path):
    source = """
        import os, random, numpy as np
        print(random.random(), np.random.rand(), np.random.default_rng().random(), flush=True)
        os.wait() if os.fork() else print(random.random())
    """
    usual, other = (printed(tmp_path / seed, source, env={"BISECT_ENV_OTHER_SEED": seed})[0] for seed in "01")
    assert (other[0], len({*usual, *other})) == (str(random.Random(1).random()), 8)


def test_no_seed(tmp_path):
    assert printed(tmp_path, DRAWS, seed=False)[0] != [str(random.Random(0).random())]


def test_a_scripts_own_seed_wins_and_recording_disturbs_nothing(tmp_path):
    source = """
        import atexit
        atexit.register(lambda: print(random.random(), np.random.rand()))
        import random
        random.seed(7)
        import numpy as np
        print(np.random.rand())
        np.random.seed(8)
        print(np.random.default_rng(9).random())
    """
    expected = [np.random.RandomState(0).rand(), np.random.default_rng(9).random()]
    expected += [random.Random(7).random(), np.random.RandomState(8).rand()]
    words, draws = printed(tmp_path, source)
    assert words == list(map(str, expected))
    assert draws["random"].startswith(f"{expected[2]:.4f} ")


def test_the_probes_own_generators_are_seeded_and_a_librarys_are_not(tmp_path):
    (tmp_path / "lib.py").write_text("import numpy\ndef draw(): return numpy.random.default_rng().random()")
    source = (
        "import lib, numpy as np; print(np.random.default_rng().random(), np.random.RandomState().rand(), lib.draw())"
    )
    one, other = (printed(tmp_path / name, source, env={"PYTHONPATH": str(tmp_path)})[0] for name in "ab")
    assert one[:2] == other[:2]
    assert len({*one, other[2]}) == 4


def test_redrawing_moves_only_the_generator_that_is_named_whoever_seeds_it(tmp_path):
    source = "import random, numpy as np; random.seed(3); np.random.seed(3); print(random.random(), np.random.rand())"
    words, _ = printed(tmp_path, source, env={"BISECT_ENV_REDRAW": "numpy"})
    assert words[0] == str(random.Random(3).random())
    assert words[1] != str(np.random.RandomState(3).rand())


def test_a_module_that_only_has_a_frameworks_name_is_left_alone(tmp_path):
    names = ["torch", "jax", "keras", "tensorflow"]
    words, draws = printed(tmp_path, f"import {', '.join(names)}; print('ran')", {f"{name}.py": "" for name in names})
    assert (words, draws) == (["ran"], {})


@pytest.mark.parametrize(
    ("source", "seeded"),
    [
        ("import random, numpy as np; np.random.RandomState(1).rand(), random.Random(1).random()", False),
        ("import random; random.random()", True),
        ("import numpy as np; np.random.rand(312)", True),
        ("import numpy as np; np.random.default_rng()", True),
        ("import os, random; os.wait() if os.fork() else os._exit(0)", True),
        ("import os; os._exit(0)", True),
    ],
)
def test_a_run_says_whether_it_may_have_drawn_from_the_seeds(tmp_path, source, seeded):
    assert jobs.run(tmp_path, source, seed=True).json("extras.json")["seeded"] == seeded


@pytest.mark.parametrize(("source", "kind"), [("import torch", "untestable"), ("import torch; torch.die()", "crash")])
def test_a_crash_while_draws_are_recorded_is_not_the_probes(tmp_path, source, kind):
    result = jobs.run(tmp_path, source, {"torch.py": "import os\nGenerator = die = os.abort"})
    run = replace(result.as_run(), died_drawing=result.json("extras.json")["died_drawing"])
    assert endings.ending(run, "").kind == kind
