"""`build --render-only`, which needs no engine."""

import pytest
from support import lint
from support.desk import PRINTS, values
from support.wheels import make_wheel

MATRIX = """
frameworks:
  lib:
    builds:
      - {versions: "<1.1", cuda: "11.0", cudnn: "8.0", libraries: system, wheel-libraries: true}
      - {versions: ">=1.1", cuda: "12.4", cudnn: "9.1", wheel-libraries: true, with: nvidia-cudnn-cu12}
      - {rocm: "6.2", libraries: system, image: "vendor/rocm:6.2"}
"""


@pytest.fixture
def desk(desk):
    desk.env["DOCKER_HOST"] = f"unix://{desk.folder.parent}/no.sock"
    desk.plant(values("1", "2"))
    make_wheel(desk.wheels, "nvidia-cudnn-cu12", "9.1.0.70")
    desk.write(PRINTS)
    desk.write(MATRIX, "matrix.yaml")
    return desk


def render(desk, *flags, at="1.1"):
    done = desk.ask("build", "--at", at, "--out", "images", "--render-only", "--matrix", "matrix.yaml", *flags)
    assert done.code == 0, done.err
    assert lint.problems(desk.folder / "images" / at) == []
    return (desk.folder / "images" / at / "Dockerfile").read_text()


@pytest.mark.parametrize(
    ("device", "at", "present", "absent"),
    [
        ("cpu", "1.1", 'ARG BASE="debian:bookworm-slim"', "NVIDIA"),
        ("cuda", "1.0", "cudnn=8.0", "nvidia-wheels.conf"),
        ("cuda", "1.1", "nvidia-wheels.conf", "/opt/libraries"),
        ("rocm", "1.1", 'ARG BASE="vendor/rocm:6.2"', "NVIDIA"),
    ],
)
def test_each_device_has_its_own_image(desk, device, at, present, absent):
    text = render(desk, "--device", device, "--apt", "libgomp1", at=at)
    assert present in text
    assert absent not in text
    assert "--no-install-recommends libgomp1" in text


def test_no_password_is_written(desk):
    text = render(desk, "--offline", "--index-url", "http://me:s3cret@127.0.0.1:1/simple")
    assert 'ARG UV_DEFAULT_INDEX="http://127.0.0.1:1/simple"' in text


def test_a_wheel_that_a_local_index_only_links_to_goes_into_the_image(desk):
    wheel = make_wheel(desk.folder / "pool", "dep", "2.0")
    desk.write(f'<a href="../../pool/{wheel.name}">{wheel.name}</a>', "simple/dep/index.html")
    del desk.env["PIP_NO_INDEX"]
    desk.write('<a href="../../wheels/lib-1.1-py3-none-any.whl">lib-1.1-py3-none-any.whl</a>', "simple/lib/index.html")
    render(desk, "--index-url", (desk.folder / "simple").as_uri(), "--with", "dep")
    assert {path.name for path in (desk.folder / "images/1.1/wheels").iterdir()} == {
        wheel.name,
        "lib-1.1-py3-none-any.whl",
    }


def test_a_variable_cannot_add_a_step(desk):
    done = desk.ask("build", "--at", "1.1", "--out", "images", "--render-only", "--env", "A=b\nRUN evil")
    assert (done.code, "control character" in done.err) == (2, True)
    assert not (desk.folder / "images/1.1/Dockerfile").exists()


def test_what_an_image_leaves_out_is_said(desk):
    with desk.write("", "big.bin").open("wb") as stream:
        stream.truncate(120_000_000)
    desk.env["TOKEN"] = "never-written"
    flags = ("--render-only", "--data", "big.bin", "--env", "TOKEN", "--fetch")
    done = desk.ask("build", "--at", "1.1", "--out", "images", *flags)
    assert "holds no downloads" in done.err
    assert ("big.bin:/probe/big.bin:ro" in done.err, "docker run -e TOKEN" in done.err) == (True, True)
    assert "never-written" not in (desk.folder / "images/1.1/Dockerfile").read_text()
