"""Which of a cluster's nodes one search uses. They must be alike, or a node could pass for a change in a version."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_env.errors import UsageError
from bisect_env.model.codec import digest
from bisect_env.model.environment import Gpu, Installation, Target

MOST_BY_DEFAULT = 16  # more workers gain little, and a cluster is seldom one user's
_LISTED = 5


@dataclass(frozen=True)
class Survey:
    """What a node says of itself."""

    cpu_name: str
    hardware: str
    target: Target
    gpus: tuple[Gpu, ...] = ()
    has_engine: bool = False
    inherited: Installation | None = None
    packages: frozenset[str] = frozenset()
    """NAME-VERSION of each in its cache."""


@dataclass(frozen=True)
class Node:
    id: str
    cpus: int
    gpus: int
    """This and `cpus` are what Ray may hand out."""
    survey: Survey
    accelerators: tuple[str, ...] = ()
    """Ray's names for its GPUs."""

    @property
    def gpu(self) -> Gpu | None:
        return replace(self.survey.gpus[0], id="") if self.gpus and self.survey.gpus else None

    def __str__(self) -> str:
        gpus = [f"{self.gpus} x {self.gpu.name}"] if self.gpu else []
        return ", ".join([f"{self.cpus} x {self.survey.cpu_name}", *gpus, *["docker"] * self.survey.has_engine])


def is_model(name: str, model: str) -> bool:
    """Each word of `model` is a whole word of `name`: A100 and A100-80G mean an NVIDIA A100-SXM4-80GB; A10 does not."""

    def words(text: str) -> set[str]:
        return {re.sub(r"(?<=\d)gb$", "g", word) for word in re.findall(r"[a-z0-9]+", text.lower())}

    return bool(words(model)) and words(model) <= words(name)


def name_of(node_id: str) -> str:
    """As `ray list nodes` begins it. An address has no place in results that get passed on."""
    return f"node {node_id[:8]}"


@dataclass(frozen=True)
class Need:
    """Of each worker."""

    gpus: int = 0
    kind: str | None = None
    model: str | None = None
    alone: bool = False

    def why_not(self, node: Node) -> str | None:
        if not self.gpus:
            return None
        if (gpu := node.gpu) is None:
            return "its driver shows none of the GPUs that Ray counts" if node.gpus else "no GPU"
        if len({replace(each, id="") for each in node.survey.gpus}) > 1:
            return "GPUs of several models, of which Ray would give any"
        named = not self.model or any(is_model(name, self.model) for name in (gpu.name, *node.accelerators))
        fits = named and self.kind in (None, gpu.kind) and node.gpus >= self.gpus
        return None if fits else f"{node.gpus} x {gpu.name}"

    def room(self, node: Node) -> int:
        """How many workers it can hold."""
        return 1 if self.alone else min(node.cpus, node.gpus // self.gpus) if self.gpus else node.cpus

    def likeness(self, node: Node) -> str:
        survey = node.survey
        return digest(
            survey.hardware,
            survey.target,
            survey.has_engine,
            survey.inherited and survey.inherited.identity,
            self.gpus and node.gpu,
            self.alone and (node.cpus, node.gpus),
        )

    def __str__(self) -> str:
        what = f"{self.kind} GPU" if self.kind else "GPU"
        counted = f"{self.gpus} {what}s" if self.gpus > 1 else f"a {what}"
        return f"{counted} of the model {self.model}" if self.model else counted


def choose(nodes: Sequence[Node], need: Need, unfit: Mapping[str, str]) -> list[Node]:
    """The largest set of like nodes that meet `need`. `unfit` says why other nodes could not be asked."""
    groups = defaultdict(list)
    for node in nodes:
        if not need.why_not(node):
            groups[need.likeness(node)].append(node)
    if not groups:
        reasons = {node.id: need.why_not(node) or "" for node in nodes}
        raise UsageError(f"no node of the cluster has {need}", f"It has {in_words({**reasons, **unfit})}.")
    return groups[max(sorted(groups), key=lambda likeness: sum(map(need.room, groups[likeness])))]


def in_words(reasons: Mapping[str, str]) -> str:
    """`reasons` has one for each node id."""
    nodes = defaultdict(list)
    for node, reason in reasons.items():
        nodes[re.sub(r"\.$", "", reason)].append(node)
    parts = [
        f"{name_of(ids[0]) if len(ids) == 1 else f'{len(ids)} nodes'}: {why}" for why, ids in sorted(nodes.items())
    ]
    return "; ".join([*parts[:_LISTED], *(["and more"] if parts[_LISTED:] else [])])


@dataclass(frozen=True)
class Staffing:
    """How many workers there are, and what each reserves."""

    need: Need
    width: int
    cpus: int
    gpus: float
    sharing: int = 1
    """Workers to a GPU."""

    def room(self, node: Node) -> int:
        return min(node.cpus, self.need.room(node) * self.sharing)


def staffing(nodes: Sequence[Node], need: Need, jobs: int | None, share_gpus: bool) -> Staffing:
    if need.alone:
        return Staffing(need, 1, nodes[0].cpus, nodes[0].gpus)
    sharing = math.ceil((jobs or 1) / sum(map(need.room, nodes))) if share_gpus and need.gpus else 1
    if sharing > 1 and need.gpus > 1:
        raise UsageError("Ray cannot share out a team of GPUs", "Leave out --share-gpus, or --gpus.")
    most = Staffing(need, jobs or MOST_BY_DEFAULT, 1, 10_000 * need.gpus // sharing / 10_000, sharing)
    return replace(most, width=min(most.width, sum(map(most.room, nodes))))
