"""Many copies of one scene, stepped at the control rate."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import mujoco
import numpy as np
from mujoco.batch import Batch

from maskmime.body import CONTROL_HZ, PHYSICS_HZ
from maskmime.body.specs import rounded
from maskmime.geometry.rotations import Array, matrix_to_quat, unit
from maskmime.world.entities import Entity, find_entities

MAX_SPEED = 500.0
"""No joint of a sound simulation moves this fast, in m/s or rad/s."""
SUBSTEPS = PHYSICS_HZ // CONTROL_HZ
TOUCHING = 0.005
"""Metres within which a hand can take hold."""
_GRIP_RADIUS = 0.3
"""A weld's torque scale, in metres."""

_DIVERGED = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
    int(mujoco.mjtWarning.mjWARN_BADCTRL),
]


@lru_cache(maxsize=1)
def _compiled(mjcf: str) -> mujoco.MjModel:
    """It is never changed: a batch has its own copy."""
    return mujoco.MjModel.from_xml_string(mjcf)


class Simulator:
    """A batch of worlds in MuJoCo. Zero threads means all cores.

    `qpos` [N, nq] and `qvel` [N, nv] are live: writing to them sets the state. They and the `ctrl` of `step` are of
    the whole world, and `entities` says whose each column is.
    """

    def __init__(self, mjcf: str, count: int, *, threads: int = 0) -> None:
        self._model = _compiled(mjcf)
        self.links: int = self._model.nbody
        """MuJoCo's bodies, the world included."""
        self.entities = find_entities(self._model)
        self._batch = Batch(self._model, count, nthread=1 if count == 1 else threads)
        self.qpos: Array = self._batch.bind("qpos")
        self.qvel: Array = self._batch.bind("qvel")
        self._ctrl: Array = self._batch.bind("ctrl")
        self.sizes = self.qpos.shape[1], self.qvel.shape[1], self._ctrl.shape[1]

    @cached_property
    def push(self) -> Array:
        """[N, 3], live: the force on the centre of mass of the first entity's root."""
        return np.asarray(self._batch.bind("xfrc_applied")[:, 1, :3])

    def push_on(self, entity: Entity) -> Array:
        """As `push`, for any entity."""
        return np.asarray(self._batch.bind("xfrc_applied")[:, entity.bodies.start, :3])

    def pull_down(self, names: Sequence[str], masses: Array) -> None:
        """From now on, by the weight of these masses [N, bodies]."""
        bodies = [self._model.body(name).id for name in names]
        self._batch.bind("xfrc_applied")[:, bodies, 2] = masses * self._model.opt.gravity[2]

    def weld(self, row: int, equality: int, hand: str, held: str) -> tuple[float, ...] | None:
        """If these bodies touch, join them where they do, just as they are, and return the weld's `eq_data`."""
        model = self._model
        data = mujoco.MjData(model)
        data.qpos = self.qpos[row]
        mujoco.mj_kinematics(model, data)
        first, second = data.body(hand), data.body(held)
        gaps = []
        for own in np.flatnonzero(model.geom_bodyid == first.id).tolist():
            for other in np.flatnonzero((model.geom_bodyid == second.id) & (model.geom_contype > 0)).tolist():
                ends = np.zeros(6)
                gaps.append((mujoco.mj_geomDistance(model, data, own, other, 2 * TOUCHING, ends), ends[:3].tolist()))
        gap, point = min(gaps)
        if gap > TOUCHING:
            return None
        frames = first.xmat.reshape(3, 3), second.xmat.reshape(3, 3)
        anchors = (point - second.xpos) @ frames[1], (point - first.xpos) @ frames[0]
        values = rounded([*anchors[0], *anchors[1], *matrix_to_quat(frames[0].T @ frames[1]), _GRIP_RADIUS])
        self._batch.expand("eq_obj2id")[row, equality] = second.id
        self._batch.expand("eq_data")[row, equality, : len(values)] = [
            *values[:6],
            *unit(np.array(values[6:10])),
            values[10],
        ]
        self._batch.bind("eq_active")[row, equality] = 1
        return tuple(values)

    def release(self, row: int, equality: int) -> None:
        self._batch.bind("eq_active")[row, equality] = 0

    def vary(self, mass: Array, friction: Array, gains: Array | None = None) -> None:
        """Give each simulation factors on its masses [N, links or 1] and its kp and kd [N, 2, U], and a friction."""
        model, batch = self._model, self._batch
        batch.expand("body_mass")[:] = model.body_mass * mass
        batch.expand("body_inertia")[:] = model.body_inertia * mass[..., None]
        batch.expand("geom_friction")[..., 0] = friction[:, None]
        if gains is not None:
            batch.expand("actuator_gainprm")[..., 0] = model.actuator_gainprm[:, 0] * gains[:, 0]
            batch.expand("actuator_biasprm")[..., 1:3] = model.actuator_biasprm[:, 1:3] * gains.swapaxes(1, 2)
        batch.set_const()

    def step(self, ctrl: Array, ids: Array | None = None) -> Array:
        """Hold the PD targets for one frame in the simulations `ids` (all by default); return which ones diverged.

        A simulation that diverges is reset, so its state means nothing.
        """
        rows = slice(None) if ids is None else ids
        self._ctrl[rows] = ctrl
        self._batch.step(ids, nstep=SUBSTEPS)
        warnings, speeds = self._batch.warning[rows, :, 1], np.abs(self.qvel[rows])
        if not np.count_nonzero(warnings) and np.count_nonzero(speeds < MAX_SPEED) == speeds.size:
            return np.zeros(len(speeds), bool)
        diverged = np.asarray(warnings[:, _DIVERGED].any(1) | ~(speeds.max(1) < MAX_SPEED))
        if diverged.any():
            self._batch.reset(np.arange(len(self.qpos))[rows][diverged])
        return diverged
