"""The `edge-osr` command: picks a subcommand, and turns errors into short messages."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from edge_osr.errors import EdgeOsrError
from edge_osr.redact import RedactingFormatter, redact

# Each is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
# Only the chosen one is imported, and it imports heavy libraries inside `run`.
COMMANDS = {
    "demo": "see it work: learn a scene, watch it and print the alerts",
    "record": "record a camera, microphone or sensor, for build to learn from",
    "build": "learn from folders of recordings, and save that in one file, a bundle",
    "inspect": "say how good a bundle is, and what it will notice",
    "score": "try a bundle on files: judge each frame, or list the events",
    "evaluate": "measure a bundle on recordings whose right answers you know",
    "compare": "rank all methods on your own data",
    "teach": "answer a monitor's events, or add examples to a bundle",
    "run": "monitor sources and publish alerts over MQTT",
    "watch": "show the devices and alerts on a broker",
    "doctor": "try the sources, bundles and broker of a configuration",
}
_FRAME_BY_FRAME = ("run", "score", "doctor")
log = logging.getLogger("edge_osr")


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> None:  # type: ignore[override]
        # Usage errors quote the arguments, which may hold a password.
        super().exit(status, message and redact(message))


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="edge-osr",
        description="Learns what is normal for a camera, microphone or sensor, and alerts on anything else.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv and argv[0] == name:
            module = import_module(f"edge_osr.cli.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--verbose", action="store_true", help="show statistics, details and tracebacks"
            )
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(sys.argv[1:] if argv is None else argv)
    if args.command in _FRAME_BY_FRAME:
        # Before NumPy loads: its idle helper threads would spin, and hold memory.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter("%(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.DEBUG if args.verbose else logging.INFO)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (EdgeOsrError, OSError) as error:
        log.error("edge-osr: %s", error, exc_info=args.verbose)
    except Exception as error:
        hint = "" if args.verbose else " Run again with --verbose for details."
        log.error("edge-osr: unexpected %s: %s.%s", type(error).__name__, error, hint, exc_info=args.verbose)
    return 1
