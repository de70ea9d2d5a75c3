"""What the cluster has, what it can grow to, and how workers fit on it."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import ray

from cluster.errors import ClusterError

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]
UNLIMITED_NODES = 1_000


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Placement:
    least: int
    most: int
    gpu: bool
    cpus: int  # for each worker


def place(
    workers: tuple[int, int] | None, device: Device, wait: float, cores: int | None = None
) -> Placement:
    """Fit the workers on the cluster, waiting up to `wait` seconds for one that can still grow."""
    deadline = time.monotonic() + wait
    waiting = False
    try:
        while True:
            present, possible = present_nodes(), _autoscaler_nodes()
            gpu = device == "cuda" or (device == "auto" and any(node.gpus for node in present + possible))
            least, most = workers or 2 * (max(1, _room(present, gpu)) if gpu else 1,)
            if _room(present, gpu) >= least:
                cpus = 1 if gpu else cpus_each(present, most)
                return Placement(least, most, gpu, min(cpus, cores or cpus))
            is_empty = _room(present, gpu=False) == 0
            if not is_empty and _room(possible, gpu) < least:
                raise ClusterError(_shortage(least, _room(present, gpu), gpu))
            if time.monotonic() > deadline:
                shortage = _shortage(least, _room(present, gpu), gpu)
                raise ClusterError(f"{shortage} Or wait longer than cluster.wait={wait:.0f} seconds.")
            if not waiting:
                log.info("Waiting up to %.0f s for the cluster to have room for %d worker(s).", wait, least)
                _ask_autoscaler([{"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}] * least)
                waiting = True
            time.sleep(1)
    finally:
        if waiting:
            _ask_autoscaler([])  # the request would outlive the job and keep idle nodes up


def cpus_each(nodes: Sequence[Node], workers: int) -> int:
    """The most cores that each of so many workers can have, none spanning two nodes."""
    sizes = range(1, max(node.cpus for node in nodes) + 1)
    return max((size for size in sizes if sum(node.cpus // size for node in nodes) >= workers), default=1)


def present_nodes() -> list[Node]:
    return [_node(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def _autoscaler_nodes() -> list[Node]:
    """Every node that the autoscaler may start. Ray has no public call for this."""
    config = ray._private.state.state.get_cluster_config()
    return [
        _node(dict(group.resources))
        for group in (config.node_group_configs if config else [])
        for _ in range(UNLIMITED_NODES if group.max_count < 0 else min(group.max_count, UNLIMITED_NODES))
    ]


def _node(resources: dict[str, float]) -> Node:
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def _room(nodes: Sequence[Node], gpu: bool) -> int:
    return sum(min(node.cpus, node.gpus) if gpu else node.cpus for node in nodes)


def _shortage(wanted: int, room: int, gpu: bool) -> str:
    unit = "GPU" if gpu else "CPU core"
    cure = "Set cluster.device=cpu" if gpu and not room else "Lower cluster.workers"
    return f"{wanted} worker(s) need a {unit} each, and Ray has {room} {unit}(s). {cure}, or add nodes."


def _ask_autoscaler(bundles: list[dict[str, int]]) -> None:
    from ray.autoscaler.sdk import request_resources

    request_resources(bundles=bundles)
