"""Which nodes take part, and which worker gets a run."""

from dataclasses import replace

import pytest

from bisect_env.backends.cluster import choice
from bisect_env.backends.cluster.affinity import Affinity, Place
from bisect_env.backends.cluster.choice import Need, Node, Survey
from bisect_env.errors import UsageError
from bisect_env.model.environment import Gpu, Target

A100, V100 = Gpu("cuda", "NVIDIA A100-SXM4-80GB", "sm_80", "550"), Gpu("cuda", "Tesla V100-PCIE-16GB", "sm_70", "550")


def node(name, *gpus, cpus=8, hardware="avx2"):
    own = tuple(replace(gpu, id=f"{name}{at}") for at, gpu in enumerate(gpus))
    return Node(name, cpus, len(gpus), Survey("Xeon", hardware, Target("x86_64", "2.36"), own))


def chosen(nodes, **need):
    return "".join(each.id for each in choice.choose(nodes, Need(**need), {}))


@pytest.mark.parametrize(
    ("name", "model", "matches"),
    [
        (A100.name, "a100", True),
        (A100.name, "A100-80G", True),
        (A100.name, "A100-40G", False),
        (A100.name, "A10", False),
        ("NVIDIA GeForce RTX 5090", "GeForce-RTX-5090", True),
        ("NVIDIA L40S", "L4", False),
        (A100.name, "-", False),
    ],
)
def test_a_model_is_named_by_whole_words(name, model, matches):
    assert choice.is_model(name, model) == matches


def test_one_search_keeps_to_the_largest_set_of_like_nodes():
    nodes = [
        node("a", A100),
        node("b", A100),
        node("c", V100, V100, V100),
        node("d", replace(A100, driver="535")),
        node("e", A100, hardware="avx512"),
        node("f", *[A100, V100] * 4),
    ]
    assert chosen(nodes, gpus=1) == "c"
    assert chosen(nodes, gpus=1, model="A100") == "ab"
    assert chosen(nodes, gpus=2) == "c"
    assert chosen(nodes) == "abcdf"


def test_a_tie_is_settled_the_same_way_each_time():
    nodes = [node("a", A100), node("b", V100)]
    assert chosen(nodes, gpus=1) == chosen(nodes[::-1], gpus=1)


@pytest.mark.parametrize("need", [{"model": "H100"}, {"kind": "rocm"}, {"gpus": 2}])
def test_a_request_that_no_node_meets_says_what_there_is(need):
    with pytest.raises(UsageError, match="no node of the cluster has") as caught:
        chosen([node("a", A100), node("b"), node("c")], **{"gpus": 1, **need})
    assert caught.value.hint == "It has node a: 1 x NVIDIA A100-SXM4-80GB; 2 nodes: no GPU."


@pytest.mark.parametrize(
    ("need", "jobs", "share", "expected"),
    [
        (Need(), None, False, (16, 1, 0)),
        (Need(), 100, False, (24, 1, 0)),
        (Need(1), 100, False, (6, 1, 1)),
        (Need(2), None, False, (3, 1, 2)),
        (Need(1), 18, True, (18, 1, 0.3333)),
        (Need(1, alone=True), 4, False, (1, 8, 2)),
        (Need(alone=True), None, False, (1, 8, 2)),
    ],
)
def test_what_each_worker_reserves(need, jobs, share, expected):
    allocation = choice.allocate([node(name, A100, A100) for name in "abc"], need, jobs, share)
    assert (allocation.width, allocation.cpus, allocation.gpus) == expected


def test_a_run_waits_for_a_node_that_holds_it_while_that_is_quicker():
    wanted, affinity = frozenset({"lib-1", "numpy-2"}), Affinity({"some": {"numpy-2"}})
    places = empty, some, holder = Place("empty"), Place("some"), Place("holder")
    affinity.record("holder", wanted, seconds=40, probe_seconds=10)
    assert affinity.best(places, wanted, patient=False) is holder
    holder.busy = True
    assert [affinity.patience(places, wanted, {wanted: ahead}) for ahead in range(3)] == [30, 30, 0]
    assert affinity.best(places, wanted, patient=True) is None
    assert affinity.best(places, wanted, patient=False) is some
    assert affinity.patience([empty, some], wanted, {}) == 0
