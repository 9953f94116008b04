"""Real frameworks from the configured index. Each test downloads hundreds of megabytes, and some several gigabytes."""

import pytest
from support import lint
from support.desk import culprits, edges

from bisect_env.settings import catalog

pytestmark = pytest.mark.large
LOADS_CUDNN = """
import ctypes, tensorflow as tf
cudnn = ctypes.CDLL("libcudnn.so.8")
cudnn.cudnnGetVersion.restype = ctypes.c_size_t
print(tf.__version__, cudnn.cudnnGetVersion())
"""


@pytest.fixture
def desk(desk):
    return desk.use_the_users_setup("--device", "cpu")


def test_the_headline(desk):
    result = desk.call("run", "probes/masked_gru.py", "--json", *desk.flags).json
    assert edges(result) == [("3.15.1", "3.16.0", "values", "introduced")]
    assert culprits(result["boundaries"][0]) == [("keras", "3.15.1", "3.16.0")]


@pytest.mark.parametrize("device", ["cpu", "cuda", "rocm"])
@pytest.mark.parametrize("stack", catalog.load(None).catalog.stacks)
def test_every_stack_renders_a_sound_dockerfile(desk, stack, device):
    desk.write("print(1)")
    asked = ["probe.py", "--stack", stack, "--device", device, "--backend", "docker"]
    recent = {"keras": "keras>=3.15", "tenso": "tensorflow>=2.18", "tf-ke": "tensorflow>=2.18", "torch": "torch>=2.12"}
    asked += ["--axis", recent.get(stack[:5], "jax>=0.11")]
    newest = [cell["value"] for cell in desk.call("matrix", *asked, "--json").json["cells"] if not cell["excluded"]][-1]
    done = desk.call("build", *asked, "--at", newest, "--out", "images", "--render-only")
    assert done.code == 0, done.err
    assert lint.problems(next(desk.folder.glob("images/*"))) == []


@pytest.mark.parametrize(
    ("stack", "release", "script", "printed"),
    [
        ("tensorflow", "2.4.4", LOADS_CUDNN, "2.4.4 8005"),
        ("torch", "2.16.0", "import torch; print(torch.backends.cudnn.version())", "92801"),
    ],
    ids=["old", "current"],
)
def test_a_cuda_image_loads_the_intended_cudnn(desk, engine, base_image, stack, release, script, printed):
    desk.write(script)
    asked = ["--stack", stack, "--device", "cuda", "--at", release, "--base-image", base_image]
    (built,) = desk.call("build", "probe.py", *asked, "--out", "images", "--json").json["images"]
    try:
        assert engine.containers.run(built["image"], remove=True).decode().strip() == printed
    finally:
        engine.images.remove(built["image"])


def test_torch_compiles_and_loads_data_in_a_container(desk, base_image):
    desk.write("""
        import torch
        data = torch.utils.data.TensorDataset(torch.ones(64, 1 << 19))  # more than Docker's usual 64 MB of /dev/shm
        (batch,) = next(iter(torch.utils.data.DataLoader(data, batch_size=64, num_workers=2)))
        assert torch.compile(lambda x: (x * 2).sum())(batch[0, :8]).item() == 16
    """)
    result = desk.run("--backend", "docker", "--base-image", base_image, "--min-rate", "0.99", axis="torch=2.16.0")
    assert (result["outcome"], result["runs"]) == ("none", 1)
