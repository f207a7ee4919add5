"""Many copies of one scene in MuJoCo Warp, with their state on its device and a whole frame in one graph."""

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from maskmime.errors import InputError, UnstableSimulationError
from maskmime.world.entities import find_entities
from maskmime.world.simulator import MAX_SPEED, SUBSTEPS

CONTACTS, MAX_CONTACTS = 48, 1536
"""Room for each simulation, at first and at most."""
_ROWS_PER_CONTACT = 4
_MAX_VALUE = float(mujoco.mjMAXVAL)
_FULL = int(
    mjw.OverflowType.NEFC
    | mjw.OverflowType.NJMAX_NNZ
    | mjw.OverflowType.BROADPHASE
    | mjw.OverflowType.NARROWPHASE
    | mjw.OverflowType.CCD
)


@wp.func
def _within(values: wp.array[float], limit: float) -> bool:
    for i in range(values.shape[0]):  # noqa: SIM110 (Warp compiles no generators)
        if not wp.abs(values[i]) < limit:
            return False
    return True


@wp.kernel(enable_backward=False)
def _push_roots(push: wp.array[wp.vec3], forces: wp.array2d[wp.spatial_vector]) -> None:
    world = wp.tid()
    forces[world, 1] = wp.spatial_vector(push[world], wp.vec3())


@wp.kernel(enable_backward=False)
def _reset_diverged(
    qpos0: wp.array2d[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    warm_start: wp.array2d[float],
    ctrl: wp.array2d[float],
    diverged: wp.array[bool],
) -> None:
    world = wp.tid()
    if not (_within(qvel[world], MAX_SPEED) and _within(qpos[world], _MAX_VALUE) and _within(ctrl[world], _MAX_VALUE)):
        diverged[world] = True
    if diverged[world]:
        for i in range(qpos.shape[1]):
            qpos[world, i] = qpos0[0, i]
        for i in range(qvel.shape[1]):
            qvel[world, i] = 0.0
            warm_start[world, i] = 0.0
        for i in range(ctrl.shape[1]):
            ctrl[world, i] = 0.0


class WarpBatch:
    """`qpos`, `qvel`, `ctrl`, `push` and `diverged` are Warp arrays on the device, each with a row for a simulation."""

    def __init__(self, mjcf: str, count: int, device: str, contacts: int = CONTACTS) -> None:
        wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)
        if device == "cuda" and not wp.is_cuda_available():
            raise InputError(
                "Warp finds no NVIDIA GPU that it can use: it needs a Turing or later card, and driver R580 or later "
                "(nvidia-smi shows both); update the driver, or use the back end 'mujoco'"
            )
        self.device = wp.get_device(device)
        self.count = count
        scene = self._scene = mujoco.MjModel.from_xml_string(mjcf)
        self.entities = find_entities(scene)
        # Warp has no PGS, and its dense Jacobian is for small bodies.
        scene.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
        scene.opt.jacobian = mujoco.mjtJacobian.mjJAC_SPARSE
        with wp.ScopedDevice(self.device):
            self._model = mjw.put_model(scene)
            self._model.opt.warn_overflow = False
            self.qpos = wp.array(np.tile(scene.qpos0, (count, 1)), dtype=float)
            self.qvel, self.ctrl = (wp.zeros((count, size), dtype=float) for size in (scene.nv, scene.nu))
            self.push = wp.zeros(count, dtype=wp.vec3)
            self.diverged = wp.zeros(count, dtype=bool)
            self._capture(contacts)

    def _capture(self, contacts: int) -> None:
        self.contacts = contacts
        self._data = mjw.make_data(self._scene, self.count, nconmax=contacts, njmax=_ROWS_PER_CONTACT * contacts)
        # Kernels are compiled when they first run, which some drivers forbid during a capture.
        self._frame()
        with wp.ScopedCapture() as capture:
            self._frame()
        self._graph = capture.graph

    def _frame(self) -> None:
        """It works on copies, so that it can be run again."""
        model, data = self._model, self._data
        for copy, own in ((data.qpos, self.qpos), (data.qvel, self.qvel), (data.ctrl, self.ctrl)):
            wp.copy(copy, own)
        wp.launch(_push_roots, self.count, [self.push, data.xfrc_applied])
        data.overflow.zero_()
        self.diverged.zero_()
        checked = [model.qpos0, data.qpos, data.qvel, data.qacc_warmstart, data.ctrl, self.diverged]
        for _ in range(SUBSTEPS):
            # Warp resets nothing, and one simulation's NaNs could fill the contact buffer, which all of them share.
            wp.launch(_reset_diverged, self.count, checked)
            mjw.step(model, data)
        wp.launch(_reset_diverged, self.count, checked)

    def step(self) -> None:
        """Hold `ctrl` and `push` for one frame. Those that diverge are flagged and reset.

        Warp drops the contacts for which it has no room, so a frame that runs out is done again with twice as much.
        """
        with wp.ScopedDevice(self.device):
            wp.capture_launch(self._graph)
            while (self._data.overflow.numpy() & _FULL).any():
                if 2 * self.contacts > MAX_CONTACTS:
                    raise UnstableSimulationError(
                        f"past the limit of {self.contacts} contacts in a simulation; use the back end 'mujoco'"
                    )
                self._capture(2 * self.contacts)
                wp.capture_launch(self._graph)
            wp.copy(self.qpos, self._data.qpos)
            wp.copy(self.qvel, self._data.qvel)
