"""The command ``raysum``."""

import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .. import _errors
from .._core import DeviceError
from .._distributed.ranks import launched_world
from .._pipeline import project_file, reconstruct_file
from .._pipeline.run_log import wording
from . import parser

_CAUSED_BY_USERS = ValueError, TypeError, OSError, MemoryError, ImportError, DeviceError


def _as_flags(text: str, flags: set[str]) -> str:
    """Messages name an option as Python does: ``axis_column=``, ``force=True`` or ``angle_unit=degrees``."""

    def as_flag(match: re.Match[str]) -> str:
        flag = ("--no-" if match["off"] else "--") + match["name"].replace("_", "-")
        return flag + " " * (match["value"] is not None) if flag in flags else match[0]

    if (first := re.match(r"[a-z_]+(?= is )", text)) and "--" + first[0].replace("_", "-") in flags:
        text = f"{first[0]}={text[first.end() :]}"
    option = r"(?<![^\s(])(?P<name>[a-z_]+)=(?:True\b|(?P<off>False\b)|(?P<value>(?![.,;:)]*(?:\s|$))))?"
    return re.sub(option, as_flag, text)


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None and error.strerror:
        return f"{os.fsdecode(error.filename)}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"The memory has run out ({error}). Try --memory-limit, --rows or --binning."
    if isinstance(error, _CAUSED_BY_USERS):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a fault in Raysum; RAYSUM_TRACEBACK=1 shows where."


def _say(kind: str, text: object) -> None:
    sys.stderr.write(f"raysum: {kind}: {' '.join(wording.get()(str(text)).split())}\n")
    sys.stderr.flush()


def _report_job_failure(error: BaseException) -> None:
    """For an error inside a solver that ranks share. The job is aborted next, so nothing unwinds or runs at exit."""
    from .._distributed import ending
    from ..io.writers.drafts import remove_all

    remove_all()
    ending.wait_unless_first_to_fail()
    _say("error", "Interrupted." if isinstance(error, KeyboardInterrupt) else _cause(error))


def _run(command: str, options: dict[str, Any], world: Any) -> None:
    if command == "info":
        from . import info

        print(wording.get()(info.describe(**options)), flush=True)
    elif command == "demo":
        from . import demo

        demo.run(**options)
    else:
        verbose = not options.pop("quiet", False)
        (reconstruct_file if command == "reconstruct" else project_file)(**options, comm=world, verbose=verbose)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 after a failure, and 2 for wrong usage."""
    top, flags = parser.make()
    with _errors.spelt_as(flags):
        return _main(top, flags, arguments)


def _main(top: Any, flags: set[str], arguments: Sequence[str] | None) -> int:
    world = None

    def complain(kind: str, text: object) -> None:
        if world is None or world.Get_rank() == 0:  # All ranks have the same to say.
            _say(kind, text)

    earlier_wording = wording.set(lambda text: _as_flags(text, flags))
    try:
        options = parser.parse(top, sys.argv[1:] if arguments is None else arguments)
        command = options.pop("command")
        world = launched_world() if command in ("reconstruct", "project") else None
        if world is not None and os.environ.get("RAYSUM_TRACEBACK") != "1":
            from .._distributed import ending

            ending.report_errors_with(_report_job_failure)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain("warning", message)
            _run(command, options, world)
    except parser.UsageError as error:
        complain("error", error)
        return 2
    except KeyboardInterrupt:
        complain("error", "Interrupted.")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # Whoever read the output has left. Python would try again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if os.environ.get("RAYSUM_TRACEBACK") == "1":
            raise
        complain("error", _cause(error))
        return 1
    finally:
        wording.reset(earlier_wording)
    return 0


def script() -> None:
    """Ends the process."""
    status = main()
    if status == 128 + signal.SIGINT:  # A shell stops its loop only for a command that the signal has ended.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status)
