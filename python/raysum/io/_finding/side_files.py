"""The projections in a folder, and the flats, darks and angles that lie beside a scan."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..._errors import option
from .. import _inputs
from .._angle_lists import sources
from .._angle_lists.angles import Angles
from .._file_names import MOMENTS, natural, role, role_of_word, words
from .._images import Images
from .._listing import visible, visible_if_allowed, with_suffix
from .._text import tables
from ..readers import formats, npy, series
from ..readers.description import FileDescription
from ..readers.hdf5 import nexus
from .folders import flats_or_darks, projection_folders
from .imod_stacks import ImodStack

#: Images that cannot be read. If their names make them flats or darks, the scan is refused.
_UNREADABLE_SUFFIXES = (".edf", ".fits", ".raw", ".png")
#: Files with these suffixes are flats or darks only if their names say nothing else.
_UNUSUAL_SUFFIXES = (*nexus.FORMAT.suffixes, ".mrc", *_UNREADABLE_SUFFIXES)
_PROJECTIONS = re.compile(r"proj(ection)?s?|radio(graph)?s?|sino(gram)?s?|raw|data|tomo|stack")
_FILLERS = {"field", "fields", "current", "scan", "image", "images", "mean", "avg", "average", *MOMENTS}


def _may_hold_images(entry: Path) -> bool:
    suffix = entry.suffix.lower()
    is_readable = any(suffix in each.suffixes for each in formats.FORMATS if not each.is_self_contained)
    return is_readable or suffix in _UNREADABLE_SUFFIXES or os.path.isdir(entry) or not suffix


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.lower()))


def _owner(file: Path) -> tuple[str, ...]:
    """The parts of the name that may be its scan's: ("oak",) for oak_flat_3.tif, and ("oak", "3") for flat_oak_3."""
    runs = itertools.groupby(_parts(file.stem), lambda part: _is_plain(words(part)))
    return next((tuple(run) for plain, run in runs if not plain), ())


def _is_plain(name: set[str]) -> bool:
    """Whether these words only say that a file holds flats, darks or angles."""
    telling = name - _FILLERS
    return bool(name) and all(role_of_word(word) or word in ("angle", "angles", "theta") for word in telling)


def _is_no_scan(entry: Path) -> bool:
    """A folder without images, or the volume of an earlier run, which must not be recorded as an input."""
    with suppress(OSError, ValueError), _inputs.recorded():
        if entry.is_dir():
            return not any(map(_may_hold_images, visible(entry)))
        return "method" in (formats.read_settings(entry) or {})
    return False


def _of_one_scan(found: list[Path], scan: Path, beside: list[Path]) -> list[Path]:
    """oak_flat.tif belongs to oak.tif if there is one, and flat.tif to any scan that has no such file."""
    # The folder that holds the side files is no other scan, and nor is a plot such as angles.png.
    name, side_stems = _parts(scan.stem), {file.stem for file in found}
    side_folders = {folder for parent in {file.parent for file in found} for folder in (parent, parent.parent)}
    # Beside oak_proj.tif, oak.tif is no other scan but most likely the volume.
    names = {name, name[:-1]} if len(name) > 1 and _PROJECTIONS.fullmatch(name[-1]) else {name}
    others = [entry for entry in beside if entry.stem not in side_stems and entry not in side_folders]
    others = [entry for entry in others if _may_hold_images(entry) and not role_of_word(entry.stem.lower())]
    # The 1 of flat_1.tif counts the flats, so 1.tif has a claim only where the scans have such names.
    scans = {_parts(entry.stem) for entry in others if scan.stem.isdigit() or not entry.stem.isdigit()} | names

    def scan_of(file: Path) -> tuple[str, ...] | None:
        starts = [parts[:length] for parts in (_parts(file.stem), _owner(file)) for length in range(1, len(parts) + 1)]
        return max(filter(scans.__contains__, starts), key=len, default=None)

    owners = {file: scan_of(file) for file in found}
    foreign = set(owners.values()) - names - {None}
    if len(foreign) == 1 and all(_is_no_scan(entry) for entry in others if _parts(entry.stem) in foreign):
        owners = {file: None if owner in foreign else owner for file, owner in owners.items()}
    return [file for file in found if owners[file] in names] or [file for file in found if owners[file] is None]


def _of_one_series(found: list[Path], own: Sequence[Path], beside: list[Path]) -> list[Path]:
    """Without those whose names start more like another series in the same folder."""
    name, known, suffixes = _parts(own[0].stem), {*own, *found}, formats.series_suffixes()
    others = [entry for entry in beside if entry.suffix.lower() in suffixes and entry not in known]
    names = [_parts(entry.stem) for entry in others if not role(entry, words(own[0].stem))]
    starts = Counter(parts[:length] for parts in names for length in range(1, len(parts)))

    def is_foreign(parts: tuple[str, ...]) -> bool:
        return any(starts[parts[:length]] > 2 and parts[:length] != name[:length] for length in range(len(parts) + 1))

    return [file for file in found if not is_foreign(_owner(file))]


@contextmanager
def _reading(wanted: str) -> Iterator[None]:
    """What cannot be read is not absent."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        otherwise = "" if wanted == "angles" else f", or {option(wanted, 'none')}"
        raise type(error)(
            f"{error.filename} may hold the {wanted}, but cannot be read ({error.strerror}). "
            f"Make it readable, or give {option(wanted)}{otherwise}."
        ) from None


class _Surroundings:
    """The folders in which the side files of a scan may lie."""

    def __init__(self, own: Sequence[Path], named_folder: Path | None) -> None:
        self._own, self._folders = own, [own[0].parent]
        #: The folder of a series, if it has sibling series with which it shares what lies in their parent.
        self._shared: Path | None = None
        if len(own) == 1:
            if named_folder and named_folder != own[0].parent:
                self._folders.append(named_folder)
        else:
            folder = own[0].parent if own[0].parent.name not in ("", "..") else own[0].parent.resolve()
            if len(projection_folders(folder.parent)) == 1:
                self._folders.append(folder.parent)
            else:
                self._shared = folder

    def _mine(self, found: list[Path], beside: list[Path]) -> list[Path]:
        if not found:
            return found
        own = self._own
        return _of_one_scan(found, own[0], beside) if len(own) == 1 else _of_one_series(found, own, beside)

    def _named(self, wanted: str, beside: list[Path]) -> list[Path]:
        ignored, own = words(self._own[0].stem), set(self._own)
        named = (entry for entry in beside if role(entry, ignored) == wanted and entry not in own)
        return list(filter(_may_hold_images, named))

    def _images_in(self, named: list[Path], wanted: str) -> list[Path]:
        ignored, own = words(self._own[0].stem), set(self._own)
        plain = [entry for entry in named if _is_plain(words(entry.stem) - ignored)]
        folders = natural(entry for entry in named if entry.is_dir() or (entry.is_symlink() and not entry.suffix))
        files = with_suffix(named, [*formats.series_suffixes(), *npy.FORMAT.suffixes])
        files += [file for each in folders for file in flats_or_darks(each, wanted)]
        if not files:
            # Short words such as "ref" and "io" name too much else.
            plain = [entry for entry in plain if re.search("flat|dark", entry.name.lower())]
            inside = [file for entry in set(plain).intersection(folders) for file in visible(entry)]
            plain = [entry for entry in plain if entry.suffix.lower() != ".png"]  # Beside other formats it is a plot.
            files = with_suffix(plain + inside, _UNUSUAL_SUFFIXES)
        return [file for file in files if file not in own]

    def field_files(self, wanted: str) -> list[Path]:
        for folder in self._folders:
            beside = visible(folder)
            named = self._mine(self._named(wanted, beside), beside)
            if files := self._mine(self._images_in(named, wanted), beside):
                return files
        if self._shared is None:
            return []
        # Among several series, a name must say whose they are, or say nothing else.
        above, name = self._shared.parent, words(self._shared.name)
        usual = (above / (word + suffix) for word in (wanted, wanted[:-1]) for suffix in ("", ".tif", ".tiff"))
        beside = visible_if_allowed(above) or list(filter(os.path.lexists, usual))
        named = [entry for entry in self._named(wanted, beside) if _is_plain(words(entry.stem) - name)]
        return self._images_in(_of_one_scan(named, self._shared, beside) if named else [], wanted)

    def angle_file(self) -> Path | None:
        own = set(self._own)
        for folder in self._folders:
            beside = visible(folder)
            lists = [entry for entry in beside if entry.suffix.lower() in sources.SUFFIXES and entry not in own]
            named = [entry for entry in lists if re.search("(?<!tri)(?<!rect)angle|theta", entry.stem.lower())]
            if len(own) > 1:
                named = named or with_suffix(lists, [".tlt"]) or with_suffix(lists, [".rawtlt", ".mdoc", ".ang"])
                named = named or list(filter(sources.is_nikon_list, lists))
            named = natural(self._mine(named, beside))
            for file in named:
                _inputs.add(file)
            if len(named) > 1:
                raise ValueError(f"Both {named[0]} and {named[1]} may hold the angles. Choose with {option('angles')}.")
            if named:
                return named[0]
        return None


def _namesake_angles(stack: ImodStack) -> Angles | None:
    """From scan.txt or scan.csv, unless that is some other text, such as a log."""
    for file in filter(None, map(stack.companion, (".txt", ".csv", ".ang", "_ctdata.txt"))):
        try:
            return sources.from_file(file)
        except tables.DamagedList:
            raise
        except ValueError:
            continue
    return None


def attach(
    description: FileDescription,
    own: Sequence[Path],
    named_folder: Path | None,
    read_images: Callable[[list[Path], str], Images],
    mdoc: Path | None,
) -> None:
    """Lets `description`, read from the files `own`, fall back on what lies beside them."""
    inner_angles, inner_flats, inner_darks = description.angles, description.flats, description.darks
    around, stack = _Surroundings(own, named_folder), ImodStack(own[0], description) if len(own) == 1 else None

    def field(wanted: str) -> Images | None:
        # A file that has its own flats is complete, even in a folder that may not be listed.
        if wanted == "darks" and not visible_if_allowed(own[0].parent) and inner_flats():
            return None
        with _reading(wanted):
            files = around.field_files(wanted)
            for file in files:
                _inputs.add(file)
            try:
                images = read_images(files, wanted) if files else None
            except ValueError as error:
                raise type(error)(
                    f"{error} Other {wanted} may be given with {option(wanted)}, or {option(wanted, 'none')}."
                ) from None
        if files:
            description.notes.append(
                f"The {wanted} are {files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}."
            )
        return images

    def angles() -> Angles | None:
        with _reading("angles"):
            tilts = next(filter(None, map(stack.companion, sources.TILT_SUFFIXES)), None) if stack else None
            if file := mdoc or tilts or around.angle_file():
                return sources.from_file(file)
            return _namesake_angles(stack) if stack else None

    description.angles = lambda: inner_angles() or angles()
    description.flats = lambda: inner_flats() or field("flats")
    description.darks = lambda: inner_darks() or field("darks")
    if stack:
        stack.complete(mdoc)
    if description.gap and isinstance(description.images, series.FileSeries):
        with suppress(OSError):  # It is told when the flats and darks are read.
            description.gap = series.gap(
                description.images.files, around.field_files("flats") + around.field_files("darks")
            )
