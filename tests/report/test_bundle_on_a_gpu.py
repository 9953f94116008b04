"""A bundle for cuDNN, from a search on a stand-in for NVIDIA's driver."""

from commands.test_on_a_gpu import desk, plant  # noqa: F401


def test_cudnn_gets_the_versions_that_were_loaded(desk):  # noqa: F811
    plant(desk, *["0.5 * (cudnn >= 90200)"] * 2, cudnn={"1.0": "9.1.0.70", "1.1": "9.2.0.82"}.get)
    desk.run("--quick", "--with", "lib==1.0", axis="cudnn=9.1.0.70,9.2.0.82")
    done = desk.call("report", "out", "--out", "b", "--verify", "--backend", "venv", "--json")
    assert (done.code, done.json["vendor"], done.json["symptom"]) == (0, "cudnn", "devices"), done.out
    text = (desk.folder / "b/issue.md").read_text()
    for part in ("cuDNN version: 9.2.0", "CUDA driver version: 555.42.06", "CUDA runtime version: not measured"):
        assert part in text
    assert "docker run --rm --gpus all bad" in text
