import json
import os
import platform
import shutil
import signal
import time

import docker
import pytest
from gpu.containers import empty_image
from support import lint
from support.desk import PRINTS, edges, returning, values
from support.relay import Relay
from support.wheels import make_wheel

from bisect_env.host.cache import Cache
from bisect_env.model.environment import Target
from bisect_env.settings.schema import Settings
from bisect_env.supply import sources
from bisect_env.supply.conda import Conda


def test_a_probe_has_no_root_no_network_and_no_way_to_write_its_packages(docker_desk):
    docker_desk.plant(values("1"))
    docker_desk.write("""
        import os, socket, lib
        assert os.getuid() != 0
        assert [name for _, name in socket.if_nameindex() if name.startswith("eth")] == []
        assert os.readlink("/proc/self/ns/net") != os.environ["HOST_NETWORK"]
        with socket.create_server((socket.gethostname(), 0)) as server:
            socket.create_connection(("localhost", server.getsockname()[1])).close()
        assert os.statvfs(lib.__file__).f_flag & os.ST_RDONLY
        assert not os.access(os.__file__, os.W_OK)
        assert not [name for name in os.environ if "proxy" in name.lower() or "SSL" in name]
        shm = os.statvfs("/dev/shm")
        assert shm.f_blocks * shm.f_frsize > 64 << 20
    """)
    result = docker_desk.run("--min-rate", "0.99", "--env", f"HOST_NETWORK={os.readlink('/proc/self/ns/net')}")
    assert (result["backend"], result["outcome"]) == ("docker", "none")


def test_containers_go_when_a_search_ends_and_after_it_was_killed(docker_desk, engine):
    docker_desk.plant(values("time.sleep(600)"))
    docker_desk.write(PRINTS)

    def ours():
        running = engine.containers.list(filters={"label": "bisect-env.session"}, ignore_removed=True)
        return [each for each in running if has_marker(each)]

    def has_marker(container):
        try:
            return b"left-behind" in b"".join(container.get_archive("/probe/job.json")[0])
        except docker.errors.APIError:
            return False

    words = ["run", "probe.py", "--axis", "lib", "--env", "MARK=left-behind", *docker_desk.flags]
    with docker_desk.start(*words) as process:
        while not (strays := ours()):
            assert process.poll() is None
            time.sleep(0.2)
        process.send_signal(signal.SIGKILL)
    result = docker_desk.run("--env", "MARK=left-behind", "--timeout", "0.5", "--quick")
    assert result["outcome"] == "everywhere"
    left = engine.containers.list(all=True, ignore_removed=True)
    assert strays[0] not in left
    assert not list(filter(has_marker, left))


def test_auto_falls_back_and_says_why(desk):
    desk.plant(values("1", "2"))
    desk.write(PRINTS)
    desk.env["DOCKER_HOST"] = f"unix://{desk.folder.parent}/no.sock"
    result = desk.run("--backend", "auto")
    assert result["backend"] == "venv"
    assert "cannot reach a Docker engine" in result["notes"][0]
    refused = desk.ask("run", "--backend", "docker")
    assert (refused.code, "cannot reach a Docker engine" in refused.err) == (1, True)


def test_auto_falls_back_when_the_base_image_cannot_be_had(docker_desk):
    docker_desk.plant(values("1", "2"))
    docker_desk.write(PRINTS)
    result = docker_desk.run("--backend", "auto", "--base-image", "127.0.0.1:1/absent:1")
    assert result["backend"] == "venv"
    assert "cannot pull 127.0.0.1:1/absent:1" in result["notes"][0]


def test_auto_falls_back_when_the_base_image_has_no_shell(docker_desk, engine):
    docker_desk.plant(values("1", "2"))
    docker_desk.write(PRINTS)
    with empty_image(engine) as image:
        result = docker_desk.run("--backend", "auto", "--base-image", image)
    assert (result["backend"], "has no shell" in result["notes"][0]) == ("venv", True)


def test_build_makes_an_image_that_stands_alone(docker_desk, engine):
    docker_desk.plant(values("'old'", "'new'"))
    docker_desk.write("import os, lib\nprint(lib.value(), os.getuid(), os.environ['ODD'])")
    odd = 'a "$HOME" \\ `id`'
    done = docker_desk.ask("build", "--at", "1.1", "--out", "images", "--env", f"ODD={odd}", "--apt", "bc", "--json")
    (built,) = done.json["images"]
    try:
        assert engine.containers.run(built["image"], remove=True).decode() == f"new 65534 {odd}\n"
        assert engine.containers.run(built["image"], ["which", "bc"], remove=True) == b"/usr/bin/bc\n"
    finally:
        engine.images.remove(built["image"])


@pytest.fixture
def prebuilt(docker_desk, engine):
    """Two images that have their own Python and their own release of lib. One has it in a venv, as `build` does."""
    docker_desk.plant(values("0"), name="other")
    docker_desk.write("import other\nassert True")
    docker_desk.run("--min-rate", "0.99", axis="other")
    runtime = json.loads(next(docker_desk.folder.glob("out/runs/*/setup.json")).read_text())["setup"]["lock"]["python"]
    base = next(
        tag for image in engine.images.list("bisect-env-runtime") for tag in image.tags if f":py{runtime}-" in tag
    )
    tags = []
    for version, value in [("2.0", 1), ("3.0", 2)]:
        folder = docker_desk.folder.parent / version
        script = {f"lib-{version}.dist-info/entry_points.txt": "[console_scripts]\nimage-tool = mine:main\n"}
        wheel = make_wheel(folder, "lib", version, {"lib/__init__.py": returning(value), **script})
        prefix = "/opt/env" if version == "2.0" else "/opt/python"
        venv = f"RUN /opt/python/bin/python -m venv --without-pip {prefix}\n" if version == "2.0" else ""
        (folder / "Dockerfile").write_text(
            f"FROM {base}\n{venv}ENV PATH={prefix}/bin:$PATH\nCOPY {wheel.name} /\n"
            # The engine may hold runtime images that an earlier test run built on these very images.
            f"RUN cd {prefix}/lib/python{runtime}/site-packages && rm -rf lib lib-*.dist-info"
            f" && python -m zipfile -e /{wheel.name} .\n"
            'ENTRYPOINT ["echo", "a banner"]\n'
        )
        tags.append(f"bisect-env-test-vendor-{os.getpid()}:{version}")  # another test run may share the engine
        engine.images.build(path=str(folder), tag=tags[-1], rm=True)
    yield tags
    for tag in tags:
        engine.images.remove(tag)


def test_prebuilt_images_are_an_axis(docker_desk, prebuilt, engine):
    """What is added leaves an image's own packages alone, and the image's console scripts see it."""
    docker_desk.plant(values("100", "100"))
    docker_desk.plant(values("0", "0", "100"), "added", requires=lambda version: ["lib==1.1"] * (version == "1.2"))
    docker_desk.write("import added, lib\ndef main():\n    print(lib.value() + added.value())", "app/mine.py")
    words = ["--cmd", "image-tool | cat", "--project", "app", "--with", "added", "--with", "lib==1.1", "--out", "out"]
    words += ["--axis", f"image={','.join(prebuilt)}", "--min-rate", "0.99", "--json"]
    result = docker_desk.call("run", *words, *docker_desk.flags).json
    assert {path.read_text() for path in docker_desk.folder.glob("out/runs/*-image-*/*.stdout")} == {"1\n", "2\n"}
    assert "keeps its own lib 3.0" in json.dumps(result)
    assert edges(result) == [(*prebuilt, "values", "changed")]
    assert [each["after"] for each in result["boundaries"][0]["changes"] if each["name"] == "lib"] == ["3.0"]

    docker_desk.write(PRINTS)
    done = docker_desk.ask("build", "--at", prebuilt[0], "--offline", "--json", axis=f"image={','.join(prebuilt)}")
    (built,) = done.json["images"]
    try:
        assert engine.containers.run(built["image"], remove=True) == b"1\n"
        assert "curl" not in (docker_desk.folder / built["dockerfile"]).read_text()
    finally:
        engine.images.remove(built["image"])


def test_auto_falls_back_offline_when_an_image_would_have_no_python(docker_desk, tmp_path):
    docker_desk.plant(values("1", "2"))
    docker_desk.write(PRINTS)
    docker_desk.env["BISECT_ENV_CACHE"] = str(tmp_path / "empty")
    result = docker_desk.run("--backend", "auto", "--offline")
    assert (result["backend"], result["outcome"]) == ("venv", "found")


def test_an_engine_that_dies_in_mid_run_costs_that_run_only(docker_desk, engine, tmp_path_factory):
    docker_desk.plant(values("1", "2"))
    docker_desk.write(PRINTS + "# the engine dies")
    docker_desk.flags += ["--quick", "--min-rate", "0.99"]
    docker_desk.run(axis="lib=1.0")
    with Relay(tmp_path_factory.mktemp("relay") / "s", b"/start ", count=2) as relay:
        docker_desk.env, usual = docker_desk.env | {"DOCKER_HOST": relay.url}, docker_desk.env
        stopped = docker_desk.ask("run")
    assert (stopped.code, "cannot run a container" in stopped.err) == (1, True), stopped.err
    docker_desk.env = usual
    result = docker_desk.run()
    assert edges(result) == [("1.0", "1.1", "values", "changed")]
    assert result["runs"] == sum(each["runs"] for each in result["versions"]) - 2


@pytest.mark.large
def test_baked_images_are_evicted_and_the_base_is_not(docker_desk, engine, base_image, tmp_path):
    docker_desk.plant(values("'evicted'", "'too'"))
    docker_desk.write("import lib\nassert lib.value()")
    docker_desk.env["BISECT_ENV_CACHE"] = str(tmp_path / "own")
    before = set(engine.images.list("bisect-env-runtime"))
    assert docker_desk.run("--bake", "--cache-size", "0", "--check", "exit", "--min-rate", "0.99")["outcome"] == "none"
    assert set(engine.images.list("bisect-env-runtime")) <= before
    assert engine.images.list(base_image)


@pytest.fixture
def image_of_2019(engine, base_image, tmp_path):
    """It has Python 3.5, which uv cannot run."""
    context, tag = tmp_path / "context", f"bisect-env-test-old-{os.getpid()}:1"
    with Cache(tmp_path / "conda") as cache:
        conda = Conda(sources.configure(Settings(), cache.downloads), cache)
        prefix = conda.prefix(["python 3.5.*"], Target(platform.machine(), "2.36"), "/opt/old")
        shutil.copytree(prefix.path, context / "old", symlinks=True)
    (context / "Dockerfile").write_text(f"FROM {base_image}\nCOPY old /opt/old\nENV PATH=/opt/old/bin:$PATH\n")
    engine.images.build(path=str(context), tag=tag, rm=True)
    yield tag
    engine.images.remove(tag)


@pytest.mark.large
def test_packages_and_their_scripts_are_added_to_an_image_with_python_3_5(docker_desk, engine, image_of_2019):
    script = {"lib-1.0.dist-info/entry_points.txt": "[console_scripts]\ntool = lib:main\n"}
    module = {"lib.py": "import sys\ndef main():\n    print(sys.version_info[:2])"}
    make_wheel(docker_desk.wheels, "lib", "1.0", module | script)
    words = ["--cmd", "tool", "--with", "lib", "--axis", f"image={image_of_2019}", "--at", image_of_2019, "--json"]
    (built,) = docker_desk.call("build", *words, "--out", "images", *docker_desk.flags).json["images"]
    try:
        assert engine.containers.run(built["image"], remove=True) == b"(3, 5)\n"
        assert lint.problems((docker_desk.folder / built["dockerfile"]).parent) == []
    finally:
        engine.images.remove(built["image"])


def test_a_container_has_its_share_of_the_memory(docker_desk, engine):
    docker_desk.plant(values("1"))
    docker_desk.write("""
        import glob, lib
        print(*(open(path).read() for name in ("memory.max", "memory/memory.limit_in_bytes")
                for path in glob.glob("/sys/fs/cgroup/" + name)))
    """)
    docker_desk.run("--quick")
    limit = int(next(docker_desk.folder.glob("out/runs/*/1-1.stdout")).read_text())
    assert 0 < limit <= 0.9 * engine.info()["MemTotal"]
