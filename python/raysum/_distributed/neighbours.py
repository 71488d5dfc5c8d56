"""Sharing one machine's GPUs and cores among the ranks that run on it."""

import os
import socket
from typing import Any, NamedTuple

from .._arrays.device_names import device_name
from .._operator.devices import gpus
from .ranks import Ranks

#: The share of a GPU's memory that all ranks on it take together. Each has a CUDA context as well.
_USABLE_SHARE = 0.8


class Neighbour(NamedTuple):
    """A rank on this machine, and the hardware that it may use."""

    rank: int
    cores: set[int]
    visible_gpus: str


def find(ranks: Ranks) -> dict[int, Neighbour]:
    """The ranks on this machine, this one included, by their numbers. Collective."""
    host = socket.gethostname()
    own = Neighbour(ranks.rank, os.sched_getaffinity(0), os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    return {each.rank: each for its_host, each in ranks.gather((host, own), "neighbours") if its_host == host}


def default_options(rank: int, neighbours: dict[int, Neighbour], options: dict[str, Any]) -> dict[str, Any]:
    """The options of a projector, with this rank's share of the machine in place of those that were left open."""
    own, options = neighbours[rank], dict(options)
    if options.get("threads") is None:
        rivals = sum(bool(each.cores & own.cores) for each in neighbours.values())
        options["threads"] = max(len(own.cores) // rivals, 1)
    device = device_name(options.get("device", "auto"))
    if isinstance(device, str) and device in ("auto", "cuda") and (cards := gpus()):
        local = [each.rank for each in neighbours.values() if each.visible_gpus == own.visible_gpus]
        turn = local.index(rank) % len(cards)
        options["device"] = f"cuda:{cards[turn].index}"
        if options.get("memory_limit") is None and (sharers := len(local[turn :: len(cards)])) > 1:
            options["memory_limit"] = int(cards[turn].memory_bytes * _USABLE_SHARE / sharers)
    return options
