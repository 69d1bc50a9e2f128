"""The `recfeed` command. Each module in `COMMANDS` has `add_arguments` and `run`."""

import argparse
import errno
import re
import signal
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

import recfeed
from recfeed._base.errors import Error
from recfeed._base.log import logger
from recfeed._cli import terminal
from recfeed._cli.commands import bench, index, info, pack, preview, repair, show, verify
from recfeed._cli.report import Report
from recfeed._datasets import discovery
from recfeed._storage.urls import display_name

COMMANDS = {
    "info": info,
    "show": show,
    "verify": verify,
    "repair": repair,
    "index": index,
    "pack": pack,
    "preview": preview,
    "bench": bench,
}
SUCCESS, DAMAGE_FOUND, FAILURE = range(3)
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class _Interrupted(BaseException):
    """Unwinds the stack, so that unfinished files are removed. args[0] is the signal number."""


class _Parser(argparse.ArgumentParser):
    """A parser whose errors show neither a URL's secrets nor control characters."""

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"[a-zA-Z][\w+.:-]*://\S+", lambda url: display_name(url[0]), message)
        super().error(terminal.printable(message))  # A glob can expand to any file name.


def main(arguments: Sequence[str] | None = None) -> int:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # Signals that nohup ignores stay ignored.
            signal.signal(number, _interrupt)
    terminal.prepare()
    try:
        return run(arguments)
    except _Interrupted as interruption:
        terminal.complain("interrupted")
        return 128 + int(interruption.args[0])
    except Exception:  # Python would exit with status 1, which here means damage.
        for line in traceback.format_exc().splitlines():
            terminal.complain(line)
        return FAILURE
    finally:
        terminal.flush()


def run(arguments: Sequence[str] | None) -> int:
    options = parse(arguments)
    report = Report(as_json=options.json)
    output = getattr(options, "output", None)
    logger.addHandler(report.warnings)
    try:
        discovery.local(output or "", "output")
        COMMANDS[options.command].run(options, report)
        report.finish()
    except (Error, OSError, ValueError, ImportError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM and not error.filename:
            error.filename = output
        report.fail(error)
        return FAILURE
    finally:
        logger.removeHandler(report.warnings)
    return DAMAGE_FOUND if report.fault_count and options.command != "repair" else SUCCESS


def _interrupt(number: int, frame: FrameType | None) -> None:
    for other in _SIGNALS:  # A second Ctrl-C would cut the cleaning up short.
        signal.signal(other, signal.SIG_IGN)
    raise _Interrupted(number)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    # An abbreviation that works today would break when a later flag came to share it.
    parser = _Parser(
        prog="recfeed",
        description="Look at, check, mend and make RecordIO, TFRecord and WebDataset data.",
        epilog="Exit status: 0 for success, 1 if damage was found, 2 if the job could not be done.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"recfeed {recfeed.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        summary = (module.run.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(
            name, help=summary, description=module.run.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="report as one JSON object")
    return parser.parse_args(arguments)
