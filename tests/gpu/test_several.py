"""A probe that needs several GPUs never gets a false `none`."""

import pytest

from bisect_env.errors import UsageError
from bisect_env.host import gpus
from bisect_env.investigate.question import ask, device
from bisect_env.investigate.searching import inconclusive
from bisect_env.settings import layers


def question(tmp_path, source, **flags):
    (tmp_path / "probe.py").write_text(source)
    return ask(str(tmp_path / "probe.py"), (), layers.parse({"axis": "lib", **flags}, str), None)


def too_few(asked):
    return inconclusive.why_one_gpu_is_too_few(asked.probe, asked.settings, asked.catalog)


@pytest.mark.parametrize(
    ("source", "needs_several"),
    [
        ("x.to('cuda:1')", True),
        ("tf.device('/GPU:1')", True),
        ("if torch.cuda.device_count() < 2: exit()", True),
        ("if torch.cuda.device_count() > 1: go()", True),
        ("nn.DataParallel(model)", True),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = '0,1'", True),
        ("jax.pmap(f)", True),
        ("x.to('cuda:0') if torch.cuda.device_count() > 0 or torch.cuda.device_count() >= 1 else x", False),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = '0'", False),
        ("# nn.DataParallel(model)", False),
    ],
)
def test_signs(tmp_path, source, needs_several):
    assert bool(too_few(question(tmp_path, source))) == needs_several
    for flags in ({"gpus": "1"}, {"device": "cpu"}):
        assert too_few(question(tmp_path, source, **flags)) is None


@pytest.mark.parametrize("flags", [{}, {"device": "cpu"}])
def test_gpus_that_were_asked_for_never_turn_into_the_cpu(tmp_path, monkeypatch, flags):
    monkeypatch.setattr(gpus.nvidia, "detect", tuple)
    monkeypatch.setattr(gpus.amd, "detect", tuple)
    with pytest.raises(UsageError, match="GPU"):
        device.to_run_on(question(tmp_path, "", gpus="2", **flags), print)
