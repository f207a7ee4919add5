"""The choice of a physics engine."""

from importlib.util import find_spec
from typing import Literal, Protocol, get_args

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.world.entities import Entity
from maskmime.world.simulator import Simulator

Backend = Literal["mujoco", "warp-cuda", "warp-cpu"]
BACKENDS: tuple[Backend, ...] = get_args(Backend)


class AnySimulator(Protocol):
    """What `Simulator` offers."""

    qpos: Array
    qvel: Array
    sizes: tuple[int, int, int]
    entities: dict[str, Entity]

    @property
    def push(self) -> Array: ...

    def step(self, ctrl: Array, ids: Array | None = None) -> Array: ...


class WarpSimulator:
    """A `WarpBatch` for callers that use NumPy. Each step copies their arrays to the device, and the state back."""

    def __init__(self, mjcf: str, count: int, device: str) -> None:
        if not find_spec("mujoco_warp"):
            raise InputError("this back end needs MuJoCo Warp: pip install 'maskmime[gpu]'")
        from maskmime.world.warp_batch import WarpBatch

        batch = self.batch = WarpBatch(mjcf, count, device)
        self.entities = batch.entities
        self._mirrored = batch.qpos, batch.qvel, batch.ctrl, batch.push
        self.qpos, self.qvel, self._ctrl, self.push = (np.array(rows.numpy(), float) for rows in self._mirrored)
        self.sizes = self.qpos.shape[1], self.qvel.shape[1], self._ctrl.shape[1]

    def step(self, ctrl: Array, ids: Array | None = None) -> Array:
        """All are simulated, whatever the `ids`, but only those are changed."""
        batch = self.batch
        rows = slice(None) if ids is None else ids
        self._ctrl[rows] = ctrl
        for there, here in zip(self._mirrored, (self.qpos, self.qvel, self._ctrl, self.push), strict=True):
            there.assign(here.astype(np.float32))
        batch.step()
        self.qpos[rows], self.qvel[rows] = batch.qpos.numpy()[rows], batch.qvel.numpy()[rows]
        diverged = np.array(batch.diverged.numpy()[rows])
        self.push[np.arange(len(self.push))[rows][diverged]] = 0
        return diverged


def make_simulator(mjcf: str, count: int, backend: Backend = "mujoco", *, threads: int = 0) -> AnySimulator:
    """`threads` is for MuJoCo itself."""
    if backend not in BACKENDS:
        raise InputError(f"unknown back end {backend!r}; choose from {', '.join(BACKENDS)}")
    if backend == "mujoco":
        return Simulator(mjcf, count, threads=threads)
    return WarpSimulator(mjcf, count, backend.removeprefix("warp-"))
