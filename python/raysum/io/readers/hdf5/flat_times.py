"""When the flats of an HDF5 scan were taken, as the number of projections before each."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...._arrays import Indices, Mask, Reals
from ..._angle_lists.angles import unit_in
from ..._images import MOST_PER_AXIS
from .tree import Tree, attribute, leaf, text

_BEFORE, _AFTER = "pre|before|start", "post|after|end"
#: What ends the name of a set of flats or darks that was taken before or after the projections.
SET_ENDING = f"(_({_BEFORE}|{_AFTER}))?"


def from_order(is_view: Mask, is_flat: Mask) -> Indices:
    """By two masks over all frames, which are in the order in which they were taken."""
    return np.cumsum(is_view, dtype=np.int64)[is_flat]


def is_late(name: str) -> bool:
    return bool(re.search(f"_({_AFTER})$", name.lower()))


def _from_angles(views: Reals, flats: Reals) -> Indices:
    """By the stage's angle at each flat.

    A flat precedes the view at its angle, unless that is the last. One at an angle that was passed already follows the
    scan.
    """
    step, before = np.median(abs(np.diff(views))), [0]
    for angle in flats:
        distance = abs(views - angle)
        view = int(distance.argmin())
        onwards = views[view + 1] - views[view] if view + 1 < len(views) else 0
        place = view + int(not onwards or (distance[view] > step / 100 and (angle - views[view]) * onwards > 0))
        before.append(place if place >= before[-1] else len(views))
    return np.array(before[1:])


def _from_lists(tree: Tree, group: str, views: int, flats: int) -> Indices | None:
    """By a pair of lists such as theta and theta_white. Times go first, since a stage may come back to an angle."""
    lists = {leaf(name): name for name in tree.datasets if posixpath.dirname(name) == group and tree.is_numeric(name)}
    for key in ("time", "times", "timestamp", "timestamps", "time_stamp", "time_stamps", "theta"):
        partner = next(filter(None, (lists.get(f"{key}_{kind}") for kind in ("white", "flat"))), None)
        if key not in lists or partner is None:
            continue
        of_views, of_flats = tree.vector(lists[key]), tree.vector(partner)
        if (len(of_views), len(of_flats)) != (views, flats) or not np.isfinite([*of_views, *of_flats]).all():
            continue
        if key != "theta":
            return np.searchsorted(np.sort(of_views), of_flats).astype(np.int64)
        units = [unit_in(attribute(tree[name], "unit")) for name in (lists[key], partner)]
        if None not in units and units[0] != units[1]:
            of_flats = np.radians(of_flats) if units[0] == "radians" else np.degrees(of_flats)
        if views > 1 and np.ptp(of_flats):  # Many writers fill theta_white with zeros.
            return _from_angles(of_views, of_flats)
    return None


def _from_log(tree: Tree, data: str, name: str, views: int, flats: int) -> Indices | None:
    """By the logs of the APS: the dataset to which each frame went, or whether flats were taken at both ends."""
    log = tree.datasets.get(tree.find("defaults/HDF5FrameLocation") or "")
    if log is not None and log.ndim == 1 and len(log) <= MOST_PER_AXIS:
        places = np.array([leaf(text(each)) for each in log[()]])
        is_view, is_flat = places == leaf(data), places == leaf(name)
        if (is_view.sum(), is_flat.sum()) == (views, flats):
            return from_order(is_view, is_flat)
    mode = tree.datasets.get(tree.find("process/acquisition/flat_fields/flat_field_mode") or "")
    if mode is not None and mode.size == 1 and text(mode[()]).lower() == "both" and flats % 2 == 0:
        return np.repeat([0, views], flats // 2)
    return None


def of_stacks(tree: Tree, data: str, views: int, names: Sequence[str], counts: Sequence[int]) -> Indices | None:
    """For flats that lie beside `data` in datasets of their own. None if the file does not tell."""
    if len(names) > 1:
        return np.repeat([views * is_late(name) for name in names], counts)
    with suppress(ValueError, OSError):
        found = _from_lists(tree, posixpath.dirname(data), views, counts[0])
        return _from_log(tree, data, names[0], views, counts[0]) if found is None else found
    return None
