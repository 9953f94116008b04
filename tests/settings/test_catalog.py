import ast

import pytest

from bisect_env.errors import UsageError
from bisect_env.model.probe import Probe
from bisect_env.settings import catalog, stacks

BUNDLED = catalog.load(None).catalog


@pytest.mark.parametrize(
    ("imports", "declared", "env", "stack"),
    [
        ("keras", "", {}, "keras-jax"),
        ("keras torch", "", {}, "keras-torch"),
        ("keras tensorflow", "", {}, "keras-tensorflow"),
        ("keras", "keras tensorflow-cpu", {}, "keras-tensorflow"),
        ("keras", "tensorflow-cpu", {}, "tensorflow"),
        ("keras jax", "", {"KERAS_BACKEND": "torch"}, "keras-torch"),
        ("tensorflow", "", {}, "tensorflow"),
        ("tensorflow tf_keras", "", {}, "tf-keras"),
        ("tensorflow", "", {"TF_USE_LEGACY_KERAS": "1"}, "tf-keras"),
        ("torch numpy", "", {}, "torch"),
        ("jax", "", {}, "jax"),
        ("scipy", "", {}, None),
    ],
)
def test_imports_choose_the_stack(imports, declared, env, stack):
    probe = Probe("probe.py", {}, imports=frozenset(imports.split()))
    assert stacks.choose(BUNDLED, None, probe, declared.split(), env) == stack


def test_which_packages_use_a_gpu():
    assert BUNDLED.uses_gpu(["keras", "jax"])
    assert BUNDLED.uses_gpu(["tensorflow-rocm"])
    assert not BUNDLED.uses_gpu(["keras", "scipy"])
    assert not BUNDLED.uses_gpu(["tensorflow", "tensorflow-cpu"])


def names(versions, device):
    return [switch.name for switch in BUNDLED.switches(versions, device)]


def test_switches_go_by_package_version_and_device():
    assert "TF_ENABLE_ONEDNN_OPTS=0" in names({"tensorflow-cpu": "2.9.0"}, "cpu")
    assert not any("TF32" in name for name in names({"torch": "2.11.0+cu130"}, "cpu"))
    assert [sum("TF32" in name for name in names({"torch": each}, "cuda")) for each in ("1.6.0", "2.4.0a0+nv")] == [
        1,
        2,
    ]
    assert names({"torch": "2.11.0", "jax": "0.11.2"}, "cuda").count("NVIDIA_TF32_OVERRIDE=0") == 1
    assert "TF_USE_LEGACY_KERAS=1" not in names({"tensorflow": "2.16.1"}, "cpu")
    assert "TF_USE_LEGACY_KERAS=1" in names({"tensorflow": "2.16.1", "tf-keras": "2.16.0"}, "cpu")
    assert names({"numpy": "2.0"}, "cuda") == []


def test_variables_go_by_package_and_device():
    assert BUNDLED.environment({"jax": "0.4.30"}, "cpu") == {"JAX_PLATFORMS": "cpu"}
    assert BUNDLED.environment({"jax": "0.4.30"}, "cuda")["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert BUNDLED.environment({"scipy": "1.0"}, "cuda") == {}


@pytest.mark.parametrize("name", BUNDLED.frameworks)
def test_every_fact_has_a_source_and_is_usable(name):
    framework = BUNDLED.frameworks[name]
    assert all(entry.source for entry in (*framework.all_builds, *framework.rules, *framework.switches))
    for build in framework.all_builds:
        assert not (build.libraries == "system" and build.cuda) or build.cuda in BUNDLED.cuda.conda
    for switch in framework.switches:
        assert all(len(ast.parse(statement).body) == 1 for statement in switch.after_import.values())


@pytest.fixture
def overlaid(tmp_path):
    def load(text):
        (tmp_path / "user.yaml").write_text(text)
        return catalog.load(tmp_path / "user.yaml").catalog

    return load


def test_one_value_adds_to_a_list_as_several_do(overlaid):
    known = overlaid("same-name: mine\nseveral-gpus: my_ranks")
    assert known.same_name == ("mine", *BUNDLED.same_name)
    assert known.several_gpus == ("my_ranks", *BUNDLED.several_gpus)


@pytest.mark.parametrize("name", ["torch", "Torch"])
def test_a_users_builds_go_in_front_of_the_bundled_ones(overlaid, name):
    known = overlaid("frameworks:\n  " + name + ":\n    builds: [{versions: '==2.17.*', rocm: '8.0'}]\n")
    builds = known.frameworks["torch"].all_builds
    assert (builds[0].rocm, len(builds)) == ("8.0", len(BUNDLED.frameworks["torch"].all_builds) + 1)


@pytest.mark.parametrize(
    ("build", "said"),
    [
        ("{cudn: '9.1'}", "line 4.*unknown key 'cudn'"),
        ("{versions: '2.1'}", "line 4.*versions"),
        ("{cuda: twelve}", "line 4.*such as 12.4"),
        ("{with: 'plugin=={release}'}", "line 4.*only {version}"),
    ],
)
def test_a_mistake_in_a_build_is_placed(overlaid, build, said):
    with pytest.raises(UsageError, match=said):
        overlaid(f"frameworks:\n  torch:\n    builds:\n      - {build}\n")
