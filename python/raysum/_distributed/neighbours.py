"""Sharing one machine's GPUs and cores among the ranks that run on it."""

import hashlib
import os
import socket
import struct
from typing import Any

from .._operator.devices import device_name, gpus
from .link import Link

#: Of a GPU's memory, for all ranks on it together. Each has a CUDA context as well.
_USABLE_SHARE = 0.8
_MASK_BYTES = 128


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def default_options(link: Link, options: dict[str, Any]) -> dict[str, Any]:
    """`options`, with this rank's share of the machine in place of those that were left open. Collective."""
    cores = sum({1 << core % (8 * _MASK_BYTES) for core in os.sched_getaffinity(0)})
    own = _digest(socket.gethostname()), _digest(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    layout = struct.Struct(f"8s8s{_MASK_BYTES}s")
    ranks = [layout.unpack(each) for each in link.share(layout.pack(*own, cores.to_bytes(_MASK_BYTES, "little")))]
    options = dict(options)
    if options.get("threads") is None:
        rivals = sum(host == own[0] and bool(int.from_bytes(mask, "little") & cores) for host, _, mask in ranks)
        options["threads"] = max(cores.bit_count() // rivals, 1)
    device = device_name(options.get("device", "auto"))
    if isinstance(device, str) and device in ("auto", "cuda") and (cards := gpus()):
        local = [rank for rank, each in enumerate(ranks) if each[:2] == own]
        turn = local.index(link.rank) % len(cards)
        options["device"] = f"cuda:{cards[turn].index}"
        if options.get("memory_limit") is None and (sharers := len(local[turn :: len(cards)])) > 1:
            options["memory_limit"] = int(cards[turn].memory_bytes * _USABLE_SHARE / sharers)
    return options
