"""A cluster, and what is known of its nodes."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from bisect_env.backends.cluster import choice
from bisect_env.backends.cluster.choice import Need, Node, Survey
from bisect_env.backends.cluster.link import Disconnected, Link, WorkerLost
from bisect_env.backends.cluster.protocol import decode_reply, encode_call
from bisect_env.errors import BisectEnvError, InfrastructureError, Interrupted, UsageError
from bisect_env.model.environment import Gpu
from bisect_env.settings.schema import Settings

_SURVEYS_AT_ONCE = 32
_LISTING_SECONDS = 60
_ACCELERATOR = "accelerator_type:"


class Cluster:
    def __init__(self, link: Link, settings: Settings, note: Callable[[str], None]) -> None:
        self.link = link
        self._settings = settings
        self._note = note
        self._known: dict[str, Node | BisectEnvError] = {}
        self._surveying = threading.Lock()
        self.need = Need()
        self.nodes = self.alive()
        """Once `choose` has been called, those that it chose."""
        if not self._known:
            raise UsageError(
                "no node of the cluster offers a CPU", "Start one: bisect-env does not wait for autoscaling."
            )
        if not self.nodes:
            hint = next((each.hint for each in self._known.values() if isinstance(each, BisectEnvError)), None)
            raise InfrastructureError(f"no node of the cluster can run probes ({choice.list_nodes(self.unfit)})", hint)

    @property
    def usual(self) -> Survey:
        """The first node's survey stands for all, since `choose` has left only nodes that are alike."""
        return self.nodes[0].survey

    @property
    def unfit(self) -> dict[str, str]:
        """Says, for each node that could not be surveyed, why not."""
        return {node: str(found) for node, found in self._known.items() if isinstance(found, BisectEnvError)}

    def choose(self, need: Need) -> Gpu | None:
        """Keep to the largest set of like nodes that meet `need`. Returns their GPU, if one is needed."""
        able = [node for node in self.nodes if not need.why_not(node)]
        self.need, self.nodes = need, choice.choose(self.nodes, need, self.unfit)
        if self.unfit:
            self._note(f"Left out of the cluster, {choice.list_nodes(self.unfit)}.")
        if others := len(able) - len(self.nodes):
            self._note(
                f"One search keeps to one kind of node, so {others} with another"
                f" {'GPU, driver, ' if need.gpus else ''}processor or system took no part."
            )
        return self.nodes[0].gpu if need.gpus else None

    def like_the_chosen(self) -> list[Node]:
        """The nodes of the chosen kind that are alive now, including any that have joined since."""
        need, group_key = self.need, self.need.group_key(self.nodes[0])
        return [node for node in self.alive() if not need.why_not(node) and need.group_key(node) == group_key]

    def alive(self) -> list[Node]:
        """The nodes that can run probes. Each is surveyed when it is first seen."""
        with self._surveying:
            try:
                listed = self.link.ask("nodes", timeout=_LISTING_SECONDS)
            except WorkerLost as error:
                raise Disconnected(str(error)) from None
            with_cpus = {node: resources for node, resources in sorted(listed) if resources.get("CPU", 0) >= 1}
            new = {node: resources for node, resources in with_cpus.items() if node not in self._known}
            with ThreadPoolExecutor(_SURVEYS_AT_ONCE) as pool:
                self._known |= dict(zip(new, pool.map(self._survey, new, new.values()), strict=True))
            return [found for node in with_cpus if isinstance(found := self._known[node], Node)]

    def _survey(self, node: str, resources: Mapping[str, float]) -> Node | BisectEnvError:
        cpus, gpus = int(resources["CPU"]), int(resources.get("GPU", 0))
        call = encode_call("survey", self._settings.backend, self._settings.inherit, bool(gpus))
        try:
            survey = decode_reply(self.link.ask("call_on_node", node, bool(gpus), call))
        except (Interrupted, Disconnected):
            raise
        except BisectEnvError as error:
            return error
        names = tuple(name.removeprefix(_ACCELERATOR) for name in resources if name.startswith(_ACCELERATOR))
        return Node(node, cpus, gpus, survey, names)
