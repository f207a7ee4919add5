"""The `maskmime` command. Nothing slow is imported until a signal can be answered."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from maskmime.cli.signals import StopSignals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    with StopSignals() as stop:
        try:
            for stream in (sys.stdout, sys.stderr):
                # Reports repeat prompts and paths, which the terminal may be unable to show.
                if isinstance(stream, io.TextIOWrapper):
                    stream.reconfigure(errors="backslashreplace")
            with stop.deferred():
                from maskmime.cli.dispatch import run
            status = run(sys.argv[1:] if arguments is None else list(arguments))
            print(end="", flush=True)
            return status
        except BrokenPipeError:
            # Whoever read the output has gone, as `head` does. Python would try again to flush it on exit.
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                print("stopped: a pipe was closed", file=sys.stderr)
            return 1
        except BaseException as error:
            # An extension that is interrupted as it loads raises an error of its own instead.
            if not (stop.received or isinstance(error, KeyboardInterrupt)):
                raise
            print("stopped", file=sys.stderr)
            return 128 + (stop.received or signal.SIGINT)
