"""Files and folders that get their name only once they are whole."""

import abc
import atexit
import contextlib
import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType

from ..._errors import option

_TERMINATING = (signal.SIGTERM, signal.SIGHUP)
#: The drafts that exist, each with the process that made it. A forked child must not remove them.
_unfinished: dict["_Draft", int] = {}


def exists(path: Path) -> FileExistsError:
    return FileExistsError(f"{path} exists already. Choose another name, or replace it with {option('force', True)}.")


def check_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written, since there is no folder {path.parent}. Create it first.")


def check_target(path: Path, force: bool) -> None:
    """Raises unless a file may be put at `path`."""
    check_parent(path)
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise ValueError(f"{path} is {kind}, but the output is one file. Choose another name.")
    if not force and os.path.lexists(path):
        raise exists(path)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@atexit.register
def remove_all() -> None:
    """Removes the drafts of this process."""
    for draft, process in list(_unfinished.items()):
        if process == os.getpid():
            draft._delete()


def _terminate(number: int, frame: FrameType | None) -> None:
    """Removes the drafts, and then lets the signal end the process as it would have."""
    remove_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _swap_handlers(old: object, new: object) -> None:
    """Replaces the handler `old` of the terminating signals. One that the program has set itself stays."""
    for number in _TERMINATING:
        if _on_main_thread() and signal.getsignal(number) is old:
            signal.signal(number, new)  # type: ignore[arg-type]


@contextlib.contextmanager
def _signals_deferred() -> Iterator[None]:
    """Delivers the signals that come within the block at its end."""
    came: list[int] = []
    numbers = [number for number in (signal.SIGINT, *_TERMINATING) if _on_main_thread() and signal.getsignal(number)]
    handlers = {number: signal.signal(number, lambda number, _: came.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for held in came:
            signal.raise_signal(held)


class _Draft(abc.ABC):
    """The name under which `target` is written. It is removed at exit and on SIGTERM, unless `remove` came first.

    Ranks that pass the same `token` mean the same draft.
    """

    def __init__(self, target: Path, token: str) -> None:
        self.target = target
        self._real = Path(os.path.realpath(target))  # A link is followed.
        stem = os.fsdecode(os.fsencode(self._real.name)[:200]).encode(errors="ignore").decode()
        self.path = self._real.with_name(f"{stem}.{token}.partial")
        _unfinished[self] = os.getpid()
        _swap_handlers(signal.SIG_DFL, _terminate)

    def check_shared(self, rank: int) -> None:
        """Raises unless this rank sees the draft that rank 0 has made."""
        if not self.path.exists():
            raise FileNotFoundError(
                f"Rank {rank} does not see {self.target} as rank 0 does. Choose a folder that all share."
            )

    def remove(self) -> None:
        if _unfinished.get(self) == os.getpid():
            self._delete()
        _unfinished.pop(self, None)
        if not _unfinished:
            _swap_handlers(_terminate, signal.SIG_DFL)

    @abc.abstractmethod
    def _delete(self) -> None:
        """Takes what is left of it off the disk, without raising."""


class FileDraft(_Draft):
    def create(self) -> int:
        """A descriptor of the new, empty file. It has the mode of the one that it is to replace."""
        file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        with contextlib.suppress(OSError):
            os.fchmod(file, self._real.stat().st_mode & 0o777 | 0o200)
        return file

    def create_with(self, content: bytes, sync: bool) -> None:
        with open(self.create(), "wb") as file:
            file.write(content)
            file.flush()
            if sync:
                os.fsync(file.fileno())

    def _delete(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()

    def _take_free_name(self) -> None:
        """Gives the file its name unless that exists, in one step, so that no other file is replaced."""
        try:
            try:
                os.link(self.path, self._real)
            except FileExistsError:
                raise
            except OSError:  # FAT and some shares have no hard links. An empty file holds the name for a moment.
                self._real.touch(exist_ok=False)
                self.path.replace(self._real)
        except FileExistsError:
            raise exists(self.target) from None


class FolderDraft(_Draft):
    @property
    def _doomed(self) -> Path:
        """The name of a folder while it is being deleted. All ranks use the same, so that any can finish that."""
        return self.path.with_suffix(".removed")

    def create(self) -> None:
        """Makes the empty folder. It has the group and the mode of the one that it is to replace."""
        self.path.mkdir()
        with contextlib.suppress(OSError):
            old = self._real.stat()
            with contextlib.suppress(PermissionError):
                os.chown(self.path, -1, old.st_gid)
            self.path.chmod(old.st_mode & 0o7777 | 0o700)

    def publish(self, force: bool) -> None:
        """Gives the folder its name. With `force` it replaces whatever folder has it, and else only an empty one."""
        earlier = self.path.with_suffix(".replaced")
        with _signals_deferred():
            if replaces := force and self._real.is_dir():
                self._real.rename(earlier)
            try:
                self.path.rename(self._real)
            except OSError as error:
                if replaces:
                    earlier.rename(self._real)
                raise exists(self.target) if error.errno in (errno.ENOTEMPTY, errno.EEXIST) else error from None
            if replaces:
                earlier.rename(self._doomed)

    def _delete(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rename(self._doomed)  # Threads and ranks that still write can add no more files.
        for path in (self._doomed, self._doomed, self.path):  # One of them may have been adding a file just then.
            shutil.rmtree(path, ignore_errors=True)


def publish(drafts: Sequence[FileDraft], force: bool) -> None:
    """Gives the drafts their names, in this order. Without `force`, all get theirs or none does."""
    with _signals_deferred(), contextlib.ExitStack() as undo:
        for draft in drafts:
            if force:
                draft.path.replace(draft._real)
            else:
                draft._take_free_name()
                undo.callback(draft._real.unlink)
        undo.pop_all()


@contextlib.contextmanager
def explained(target: Path, size: int) -> Iterator[None]:
    """Turns an error of the system into one line about the target of `size` bytes, in place of the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        amount = f"{size / 1e9:.3g} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
        cause = os.strerror(error.errno)
        plain = type(error)(f"{target} ({amount}) cannot be written: {cause}. Write it somewhere else.")
        plain.errno = error.errno
        raise plain from None


def write_whole(path: Path, content: bytes, force: bool) -> None:
    """Writes a small file, whole or not at all."""
    check_target(path, force)
    draft = FileDraft(path, os.urandom(4).hex())
    try:
        with explained(path, len(content)):
            draft.create_with(content, sync=True)
            publish([draft], force)
    finally:
        draft.remove()
