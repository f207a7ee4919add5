"""What a run tells as it goes: lines for the console, and curves for TensorBoard."""

import math
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from rich.console import Console
from tensorboard.compat.proto.event_pb2 import Event, SessionLog  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]

from maskmime.errors import InputError
from maskmime.learn.algorithms.base import Metrics
from maskmime.learn.utils import distributed
from maskmime.learn.utils.checkpoint import Card

_FAULTS = ("skipped_updates", "diverged_simulations")


class Logger:
    """It writes events itself, since TensorBoard's writer meets a full disk in a thread that cannot be caught."""

    def __init__(self, folder: Path, card: Card, console: Console) -> None:
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self.card = card
        self.console = console
        self.pending: defaultdict[str, list[float]] = defaultdict(list)
        self._write(Event(file_version="brain.Event:2"))
        # This hides whatever a killed run logged after its last checkpoint.
        self._write(Event(step=card["steps"] + 1, session_log=SessionLog(status=SessionLog.START)))

    def _write(self, event: Event) -> None:
        if not distributed.is_main():
            return
        event.wall_time = time.time()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as stream:
                RecordWriter(stream).write(event.SerializeToString())
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot write here ({error.strerror}); make room, and the same command resumes"
            ) from error

    def add(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if math.isfinite(value):
                self.pending[name].append(value)

    def flush(self, status: str) -> None:
        """Tell the means of what was added since the last time."""
        figures = {name: fmean(values) for name, values in self.pending.items()}
        figures |= {name: self.card[name] for name in _FAULTS if self.card[name]}
        self.pending.clear()
        values = [{"tag": name, "simple_value": value} for name, value in figures.items()]
        self._write(Event(step=self.card["steps"], summary={"value": values}))
        shown = (f"{name} {value:.3g}" for name, value in figures.items() if "/" not in name)
        self.console.print(status, *shown, sep="  ", highlight=False, soft_wrap=True)
