"""When flats were taken, as far as the names of their files and folders tell."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._arrays import Indices, Reals
from .. import _file_names
from .._images import Images
from ..readers.series import FileSeries


def _by_words(files: Sequence[Path], views: int) -> Indices | None:
    """By words as in flats_before/ and flat_post_3.tif. One that all have, such as the sample's name, is ignored."""
    names = [_file_names.words(file.stem) | _file_names.words(file.parent.name) for file in files]
    common = set.intersection(*names)
    moments = [
        {_file_names.TIME_WORDS[word] for word in name - common if word in _file_names.TIME_WORDS} for name in names
    ]
    stated = set().union(*moments)
    unstated = {0.0, 1.0} - stated  # Beside flat_after.tif, a plain flat.tif is from before.
    if not stated or any(len(moment or unstated) != 1 for moment in moments):
        return None
    return np.array([round(min(moment or unstated) * views) for moment in moments])


def _by_shared_counter(values: Reals, series: FileSeries) -> Indices | None:
    """By a number that flats and projections draw from one counter or clock, so that none comes twice."""
    for number in [series.counter] if series.counter else series.numbers:
        own, reach = number.values, np.ptp(number.values) + len(values)
        near = own[0] - reach <= values.min() and values.max() <= own[-1] + reach
        if near and (np.diff(own) > 0).all() and len(np.unique(np.r_[own, values])) == len(own) + len(values):
            before: Indices = series.starts[np.searchsorted(own, values)]
            return before if np.ptp(before) else None
    return None


def _by_view(values: Reals, views: int) -> Indices | None:
    """By a number as in ref_0003_0900.tif: the view at which the scan paused, from which the flats may count on."""
    distinct = np.unique(values)
    pauses = distinct[np.diff(distinct, prepend=-np.inf) > 1]
    if len(pauses) < 2 or pauses[0] < 0:
        return None
    interval = np.diff(pauses).max()
    if pauses[0] > interval or not views - interval < pauses[-1] <= views + 1:
        return None
    return np.minimum(pauses[np.searchsorted(pauses, values, "right") - 1], views).astype(np.int64)


def views_before(files: Sequence[Path], projections: Images) -> Indices | None:
    """For each file of flats, how many projections were taken before it."""
    numbers = [number.values for number in reversed(_file_names.changing_numbers(files))]
    guesses = [_by_shared_counter(values, projections) for values in numbers if isinstance(projections, FileSeries)]
    guesses += [_by_words(files, len(projections))] + [_by_view(values, len(projections)) for values in numbers]
    return next((guess for guess in guesses if guess is not None), None)
