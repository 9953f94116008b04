"""What a probe prints about its own device or variant is no difference between them."""

import random

import pytest
from compare.bench import differ, firsts, judge, on_both, run, search, symptoms

from bisect_env.model.run import Mode, Sample

NAME = "NVIDIA H100 80GB HBM3"


def devices(cpu, gpu):
    return on_both(cpu, run(gpu, facts={"gpu": NAME}))


def variants(name, *pairs):
    modes = tuple(Mode(variant={name: value}) for value, _ in pairs)
    return Sample(modes, tuple(run(result) for _, result in pairs))


@pytest.mark.parametrize(
    ("cpu", "gpu"),
    [
        ("Using device: cpu", "Using device: cuda"),
        ("Using cpu device", "Using cuda:0 device"),
        ("CUDA available: False", "CUDA available: True"),
        ("torch.cuda.is_available() = False", "torch.cuda.is_available() = True"),
        ("torch 2.1.0 | Is CUDA available? no | seed 3", "torch 2.1.0 | Is CUDA available? yes | seed 3"),
        ("{'use_cuda': False, 'n_gpus': 0}", "{'use_cuda': True, 'n_gpus': 1}"),
        ("tensor([1., 2.])", "tensor([1., 2.], device='cuda:0')"),
        ("tensor([1., 2.])", "tensor([1., 2.],\n       device='cuda:0')"),
        ("tensor(1., grad_fn=<StackBackward0>)", "tensor(1., device='cuda:0', grad_fn=<CudnnRnnBackward0>)"),
        ("[CpuDevice(id=0)]", "[CudaDevice(id=0), CudaDevice(id=1)]"),
        ("jax devices: [CpuDevice(id=0)]", "jax devices: [cuda(id=0)]"),
        ("TFRT_CPU_0", "cuda:0"),
        ("device(type='cpu')", "device(type='cuda', index=0)"),
        ("[]", "[PhysicalDevice(name='/physical_device:GPU:0', device_type='GPU')]"),
        ("TF sees []", "TF sees [PhysicalDevice(name='/physical_device:GPU:0', device_type='GPU')]"),
        ("Num GPUs: 0", "Num GPUs: 1"),
        ("Num GPUs Available:  0", "Num GPUs Available:  1"),
        ("device_count=0", "device_count=2"),
        ("", NAME),
        ("GPU: none", f"GPU: {NAME}"),
        ("Model is on cpu, batch 8", f"Model is on {NAME}, batch 8"),
        ("No GPU found, falling back to the CPU.", f"Found 1 GPU(s)\nGPU 0: {NAME} (79.1 GB)"),
        ("", "GPU memory allocated: 12.5 MB\nCompute capability: (9, 0)"),
        ("['CPUExecutionProvider']", "['CUDAExecutionProvider', 'CPUExecutionProvider']"),
    ],
)
def test_where_it_ran_is_left_out_and_the_result_is_not(cpu, gpu):
    judgement = judge(*(devices(f"{cpu}\nsum 0.500", f"{gpu}\nsum {value}") for value in ("0.500", "0.700")))
    assert [each.symptom for each in firsts(judgement)] == [None, "devices"]
    assert "what the probe prints about its device" in judgement.left_out
    assert judgement.doubt is None


@pytest.mark.parametrize(
    ("cpu", "gpu"),
    [
        ("cpu: 3", "cuda: 7"),
        ("using cpu 3", "using cuda 7"),
        ("cpu PASS", "cuda FAIL"),
        ("cpu ✓", "cuda ✗"),
        ("True", "False"),
        ("allclose on cpu: True", "allclose on cuda: False"),
        ("NaN on cpu: False", "NaN on cuda: True"),
        ("has nan: False", "has nan: True"),
        ("same on all devices: True", "same on all devices: False"),
        ("count on cpu: 0", "count on cuda: 1"),
        ("CUDA available: False 0.500", "CUDA available: True 0.700"),
        ("tensor([1., 2.])", "tensor([[1., 2.]], device='cuda:0')"),
        ("[]", "[3]"),
        ("", "CUDA error: out of range"),
    ],
)
def test_a_result_beside_a_device_is_compared(cpu, gpu):
    assert symptoms(devices(cpu, gpu), devices(cpu, gpu)) == ["devices", "devices"]


def test_between_versions_the_device_is_compared():
    assert differ("Num GPUs: 2", "Num GPUs: 1")


def test_a_returned_device_is_left_out():
    cpu = {"device": "cpu", "cuda_available": False, "num_gpus": 0, "gpu_name": "none", "y": 1}
    gpu = {"device": "cuda", "cuda_available": True, "num_gpus": 1, "gpu_name": NAME, "y": 1}
    assert symptoms(devices(cpu, gpu), devices(cpu, gpu | {"y": 2})) == [None, "devices"]


@pytest.mark.parametrize(("cpu", "gpu"), [("False", "True"), ("False\n0", "True\n1"), ("CUDA: False", "CUDA: True")])
def test_an_answer_that_may_be_about_the_device_is_a_doubt_and_hides_nothing(cpu, gpu):
    same = devices(f"{cpu}\nFalse\n0.500", f"{gpu}\nFalse\n0.500")
    assert symptoms(same, same) == [None, None]
    assert "--ignore" in judge(same, same).doubt
    for wrong in ("True\n0.500", "False\n0.700"):
        assert symptoms(same, devices(f"{cpu}\nFalse\n0.500", f"{gpu}\n{wrong}")) == [None, "devices"]


def test_such_an_answer_on_some_versions_only_is_a_result():
    assert symptoms(devices("False", "False"), devices("False", "True")) == [None, "devices"]


@pytest.mark.parametrize(
    ("name", "one", "other", "line"),
    [
        ("mode", "eager", "compiled", "Running in {} mode:"),
        ("mode", "eager", "max-autotune", "[{}]"),
        ("script", "a.py", "b_fast.py", "{}"),
        ("batch_size", 8, 16, "Batch size: {},"),
        ("jit", True, False, "{{'jit': {}}}"),
        ("eps", 1e-5, 0.1, "eps={}"),
    ],
)
def test_a_variants_value_is_left_out_and_the_result_is_not(name, one, other, line):
    rng = random.Random(0)

    def probe(at):
        results = (one, 0.5), (other, 0.5 + (at > 4))
        return variants(name, *((value, f"{line.format(value)} sum {y:.3f} in {rng.random()}") for value, y in results))

    found = search(8, probe)
    assert found.edges == [(4, 5, "after")]
    assert "what the probe prints about its variant" in found.judgement.left_out


def test_a_result_that_equals_the_variants_value_is_compared():
    assert symptoms(variants("threads", (1, "rank 1"), (2, "rank 2"))) == ["variants"]
    assert symptoms(variants("jit", (True, "jit ok True"), (False, "jit ok False"))) == ["variants"]
    assert symptoms(variants("n", (1, "n=1"), (2, "n=2.5"))) == ["variants"]
    assert "--ignore" in judge(variants("n", (1, "1"), (2, "2"))).doubt


def test_a_returned_variant_is_left_out():
    assert symptoms(variants("n", (1, {"n": 1, "y": 3}), (2, {"n": 2, "y": 3}))) == [None]
    assert symptoms(variants("n", (1, {"n": 1}), (2, {"n": 7}))) == ["variants"]
    assert symptoms(variants("mode", ("a", {"ran": "as a"}), ("b", {"ran": "as b"}))) == [None]
