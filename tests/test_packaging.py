import subprocess
import sys
import zipfile

from support.desk import ROOT


def test_a_built_wheel_has_its_data_and_finds_it(tmp_path):
    build = "from hatchling.build import build_wheel; import sys; print(build_wheel(sys.argv[1]))"
    name = subprocess.check_output([sys.executable, "-c", build, tmp_path], cwd=ROOT, text=True).strip()
    zipfile.ZipFile(tmp_path / name).extractall(tmp_path / "site")
    script = (
        "from bisect_env.backends import templates; from bisect_env.investigate.question import ask;"
        "question = ask('probes/masked_gru.py', [], {}, None);"
        "print(question.stack, *question.probe.files.values(), templates.render('host').split()[1])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True).split()
    assert printed == ["keras-jax", str(tmp_path / "site/bisect_env/bundled/probes/masked_gru.py"), "scratch"]
