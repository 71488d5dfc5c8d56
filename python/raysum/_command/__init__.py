"""The command ``raysum``."""

import contextlib
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .._core import DeviceError
from .._distributed.ranks import launched_world
from .._errors import spelt_as
from .._pipeline import project_file, reconstruct_file
from . import parser

#: The commands that ranks can share.
_FILE_COMMANDS = "reconstruct", "project"
#: Errors whose message tells the user what to do. Any other is a fault in Raysum.
_EXPECTED_ERRORS = ValueError, TypeError, OSError, ImportError, DeviceError
#: Prints a kind of message, such as "error", and its text.
_Report = Callable[[str, object], None]


def _shows_traceback() -> bool:
    return os.environ.get("RAYSUM_TRACEBACK") == "1"


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if isinstance(error, OSError) and error.filename is not None and error.strerror:
        return f"{os.fsdecode(error.filename)}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"The memory has run out ({error}). Try --memory-limit, --rows or --binning."
    if isinstance(error, _EXPECTED_ERRORS):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a fault in Raysum; RAYSUM_TRACEBACK=1 shows where."


def _print_line(kind: str, text: object) -> None:
    sys.stderr.write(f"raysum: {kind}: {' '.join(str(text).split())}\n")
    sys.stderr.flush()


def _report_job_failure(error: BaseException) -> None:
    """For an error inside a solver that ranks share. The job is aborted next, so nothing unwinds or runs at exit."""
    from .._distributed import ending
    from ..io.writers.drafts import remove_all

    remove_all()
    ending.wait_unless_first_to_fail()
    _print_line("error", _describe(error))


def _unset(options: dict[str, Any]) -> dict[str, Any]:
    """The defaults of the options that --unset names."""
    from .._pipeline.stored_options import STORED

    defaults = {}
    for flag in ",".join(options.pop("unset")).split(","):
        name = flag.strip().removeprefix("--").removeprefix("no-").replace("-", "_")
        if name not in STORED or name in options:
            cause = "is given too" if name in options else "is no stored flag"
            raise parser.UsageError(f"--unset names {flag!r}, which {cause}. See raysum reconstruct --help.")
        defaults[name] = STORED[name]
    return defaults


def _reconstruct_many(paths: list[str], out: str, options: dict[str, Any], report: _Report) -> int:
    from .._pipeline.many_scans import outcomes, summary

    done = []
    with contextlib.closing(outcomes(paths, out, options)) as scans:
        for outcome in scans:
            done.append(outcome)
            if outcome.error is not None:
                if _shows_traceback():
                    traceback.print_exception(outcome.error)
                report("error", f"{outcome.path}: {_describe(outcome.error)}")
    if any(outcome.error is not None for outcome in done):
        report("error", summary(done))
        return 1
    if options["verbose"] and (options["comm"] is None or options["comm"].Get_rank() == 0):
        print(f"\n{summary(done)}", flush=True)
    return 0


def _run(command: str, options: dict[str, Any], world: Any, report: _Report) -> int:
    if command == "info":
        from . import info

        print(info.describe(**options), flush=True)
    elif command == "demo":
        from . import demo

        demo.run(**options)
    else:
        options |= {"verbose": not options.pop("quiet", False), "comm": world}
        if "unset" in options:
            options |= _unset(options)
        path, out = options.pop("path"), options.pop("out")
        if command == "project":
            project_file(path, out, **options)
        elif len(path) > 1 or "{name}" in out or "{parent}" in out:
            return _reconstruct_many(path, out, options, report)
        else:
            reconstruct_file(path[0], out, **options)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 after a failure, and 2 for wrong usage."""
    top, flags = parser.make()
    world = None

    def print_once(kind: str, text: object) -> None:
        if world is None or world.Get_rank() == 0:  # All ranks have the same errors and warnings.
            _print_line(kind, text)

    with spelt_as(flags), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print_once("warning", message)
        try:
            options = parser.parse(top, sys.argv[1:] if arguments is None else arguments)
            command = options.pop("command")
            world = launched_world() if command in _FILE_COMMANDS else None
            if world is not None and not _shows_traceback():
                from .._distributed import ending

                ending.report_errors_with(_report_job_failure)
            return _run(command, options, world, print_once)
        except parser.UsageError as error:
            print_once("error", error)
            return 2
        except KeyboardInterrupt as error:
            print_once("error", _describe(error))
            return 128 + signal.SIGINT
        except BrokenPipeError:  # Whoever read the output has left. Python would try to flush it again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except Exception as error:
            if _shows_traceback():
                raise
            print_once("error", _describe(error))
            return 1


def script() -> None:
    """Runs the command, and ends the process with its status."""
    status = main()
    if status == 128 + signal.SIGINT:  # A shell stops its loop only for a command that the signal has ended.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status)
