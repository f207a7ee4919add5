"""Processes that simulate for a learner. Each is a fork of it, so the references are held in memory once."""

import gc
import multiprocessing
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import product
from multiprocessing.connection import Connection
from typing import Protocol

import safetensors.torch
import torch
from torch import nn

from maskmime.errors import InputError, UnstableSimulationError
from maskmime.learn.utils.buffers import Rows

_RELAYED = InputError, UnstableSimulationError
"""A worker sends these errors to the learner, which raises them."""


class Store(Protocol):
    """A buffer that a worker drains, and the learner extends with that."""

    def drain(self) -> Rows:
        """What was added since the last call. The workers' are joined along the first axis."""

    def extend(self, added: Rows) -> None: ...


class RolloutWorkers:
    """Forks that simulate, and send what they gather to the learner."""

    def __init__(
        self,
        count: int,
        network: nn.Module,
        stores: Sequence[Store],
        begin: Callable[[int], None],
        act: Callable[[float], dict[str, float]],
    ) -> None:
        """Each calls `begin` with its number, and then `act` with the run's progress, over and over."""
        if "fork" not in multiprocessing.get_all_start_methods():
            raise InputError("--model.actors and --device cuda need a system that can fork, such as Linux or WSL")
        self.network = network
        self.stores = stores
        self.weights = {name: value.clone().share_memory_() for name, value in network.state_dict().items()}
        self.progress = torch.zeros(()).share_memory_()
        self.pipes: list[Connection] = []
        self.processes = []
        for number in range(count):
            ours, theirs = multiprocessing.Pipe(duplex=False)
            self.pipes.append(ours)
            context = multiprocessing.get_context("fork")
            self.processes.append(context.Process(target=self._serve, args=(theirs, number, begin, act), daemon=True))
            self.processes[-1].start()
            theirs.close()
        self.receiver = ThreadPoolExecutor(1)
        self.coming: Future[Rows] = self.receiver.submit(self._receive)

    def _serve(
        self, pipe: Connection, number: int, begin: Callable[[int], None], act: Callable[[float], dict[str, float]]
    ) -> None:
        # These may be sent to the whole job, and the learner needs its workers until it has saved.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)
        # What the learner left for collection may be on the GPU, which a fork must not touch.
        gc.freeze()
        # With the reading ends closed here, a worker stops as soon as its learner does, however that ends.
        for other in self.pipes:
            other.close()
        begin(number)
        while True:
            self.network.load_state_dict(self.weights)
            try:
                pipe.send_bytes(safetensors.torch.save(self._round(act)))
            except BrokenPipeError:
                return

    def _round(self, act: Callable[[float], dict[str, float]]) -> Rows:
        try:
            added = {f"metric.{name}": torch.tensor([value]) for name, value in act(float(self.progress)).items()}
        except _RELAYED as error:
            name = next(kind.__name__ for kind in _RELAYED if isinstance(error, kind))
            return {name: torch.tensor(list(str(error).encode()), dtype=torch.uint8)}
        for index, store in enumerate(self.stores):
            added |= {f"{index}.{name}": rows.contiguous() for name, rows in store.drain().items()}
        return added

    def _receive(self) -> Rows:
        try:
            parts = [safetensors.torch.load(pipe.recv_bytes()) for pipe in self.pipes]
        except (EOFError, OSError) as error:
            raise InputError(
                "a simulating process died, as one does when memory runs out or, on macOS, when a fork is unsafe; "
                "resume with fewer --model.actors, or 0"
            ) from error
        for part, kind in product(parts, _RELAYED):
            if kind.__name__ in part:
                raise kind(bytes(part[kind.__name__].tolist()).decode())
        names = {name: None for part in parts for name in part}
        return {name: torch.cat([part[name] for part in parts if name in part]) for name in names}

    def gather(self, progress: float, *, wait: bool) -> dict[str, float]:
        """If every worker has finished a round, fill the stores with it, hand out the weights, and give its metrics."""
        if not (wait or self.coming.done()):
            return {}
        added = self.coming.result()
        self.coming = self.receiver.submit(self._receive)
        for name, value in self.network.state_dict().items():
            self.weights[name].copy_(value)
        self.progress.fill_(progress)

        def under(prefix: str) -> Rows:
            return {name.removeprefix(prefix): rows for name, rows in added.items() if name.startswith(prefix)}

        for index, store in enumerate(self.stores):
            store.extend({name: rows.to(torch.get_default_device()) for name, rows in under(f"{index}.").items()})
        return {name: values.mean().item() for name, values in under("metric.").items()}

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.join()
        self.receiver.shutdown()
