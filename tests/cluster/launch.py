"""Starts the nodes of a Ray cluster on loopback, prints where they are, and ends them when stdin closes.

usage: launch.py JSON, with `folder`, `client_port` and, for each of `nodes`, its `env`, `cpus` and `gpus`.

`ray start` will not do. Its dashboard process asks three cloud metadata addresses which cloud it is in, and reports
to Ray's makers that usage statistics are off, even with no dashboard and no statistics. Here it is never started.
"""

import json
import os
import sys
import traceback

from loopback import family, kill
from ray._private.node import Node
from ray._private.parameter import RayParams


class QuietNode(Node):
    def start_api_server(self, **_):
        pass


def start(plan, head, cpus=0, gpus=0, env=()):
    own = dict(os.environ)
    os.environ.update(env)
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        gcs_address=head and head.gcs_address,
        ray_client_server_port=None if head else plan["client_port"],
        temp_dir=plan["folder"],
        num_cpus=cpus,
        num_gpus=gpus,
        resources={"TPU": 0},  # else Ray looks for one, and asks a metadata address about what it finds
        object_store_memory=100 << 20,
        min_worker_port=0,
        max_worker_port=0,
        no_monitor=True,
        include_dashboard=False,
        include_log_monitor=False,
    )
    try:
        return QuietNode(parameters, head=head is None, shutdown_at_exit=False)
    finally:
        os.environ.clear()
        os.environ.update(own)


def main(plan):
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    head = start(plan, None)
    nodes = {name: start(plan, head, **node) for name, node in plan["nodes"].items()}
    raylets = {name: node.all_processes["raylet"][0].process.pid for name, node in nodes.items()}
    print(json.dumps({"address": head.gcs_address, "raylets": raylets}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]))
    except BaseException:
        traceback.print_exc()
    kill(reversed(family(os.getpid())))
