"""Characters in one batch of simulations, each moved by nothing but a network's PD targets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command
from maskmime.control.commands.surroundings import Surroundings, Walkers
from maskmime.control.inference.networks import Networks
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.student import ROUTES, Scope
from maskmime.control.planning.crowd_planner import CrowdPlanner
from maskmime.control.planning.planner import Planner
from maskmime.control.spec import (
    HISTORY_LAGS,
    MAP_POINTS,
    NOISE,
    OPTIONAL_INPUTS,
    PAST_TARGETS,
    STYLES,
    TRACKER_AHEAD,
    controller_inputs,
    reference_inputs,
)
from maskmime.control.trajectory import RUNNING_SPEED
from maskmime.errors import InputError, UnstableSimulationError
from maskmime.geometry.rotations import Array
from maskmime.world import EMPTY, Backend, Simulator, World, make_simulator
from maskmime.world.floor import Floor
from maskmime.world.grasps import Grasp, Hands

MAX_SEED = 2**63 - 1
_MEMORY = max(HISTORY_LAGS)
_RECALLED = (np.arange(_MEMORY)[:, None] - HISTORY_LAGS) % _MEMORY
_LATEST = (np.arange(_MEMORY)[:, None] - 1 - np.arange(PAST_TARGETS)) % _MEMORY
NEAR_ROOT = (np.maximum(abs(MAP_POINTS.real), abs(MAP_POINTS.imag)).ravel() < 0.2) / np.float32(16)
"""Takes the mean of a height map's sixteen central points."""
_TOKENS = {"seat": ("seats", ["seat"]), "text": ("text", ["text", "text_time"])}
"""For a command's need, its name in an error, and the inputs that serve it."""


def check_seed(seed: int) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be a whole number from 0 to {MAX_SEED}, not {seed!r}")
    return int(seed)


def seeded_noise(seed: int) -> Array:
    noise = np.random.default_rng(check_seed(seed)).standard_normal(NOISE)
    # Styles are bounded, so this only makes the marked ones more common.
    noise[:STYLES] *= 2
    return noise


class Recording(NamedTuple):
    """One world's states, with its characters' numbers first, and the PD targets between them."""

    qpos: Array
    qvel: Array
    ctrl: Array
    diverged: bool
    """If so, the arrays stop at the last sound frame."""

    def sound(self) -> "Recording":
        if self.diverged:
            raise unstable(len(self.qpos))
        return self


def unstable(frame: int) -> UnstableSimulationError:
    return UnstableSimulationError(
        f"the simulation went unstable at {frame / CONTROL_HZ:.2f} s, so there is no take; "
        "look for a jump or an impossible speed in the goals or the clip near that time"
    )


def _spare_welds(body: Body, world: World) -> list[Grasp]:
    """One for each hand, if there is anything to hold."""
    hands = body.joint_sets["hands"] if world.movable else ()
    return [Grasp(who, hand, 0) for who in range(world.character_count) for hand in hands]


class Runner:
    """Steps a batch of worlds with a character in each, or one world with several. Subclasses find the PD targets."""

    def __init__(
        self, body: Body, qpos: Array, qvel: Array, policy: OnnxPolicy, world: World, backend: Backend = "mujoco"
    ) -> None:
        self.body = body
        self.policy = policy
        self.terrain = world.terrain
        if not world.terrain.is_flat:
            policy.require("ground", "terrain")
        self.floor = Floor(world)
        count = world.character_count
        self.simulator = make_simulator(world.mjcf(body, _spare_welds(body, world)), len(qpos) // count, backend)
        self.qpos, self.qvel = (
            np.reshape(rows[:, : count * size], (len(qpos), size), copy=False)
            for rows, size in ((self.simulator.qpos, len(body.standing)), (self.simulator.qvel, body.nv))
        )
        """The characters' own columns of their worlds' state, live."""
        self.qpos[:], self.qvel[:] = qpos, qvel
        self.time = 0
        self.late = False
        """Whether targets take effect a frame after they are chosen, as in the tests of a robot."""
        self._chosen = np.zeros((len(self.simulator.qpos), self.simulator.sizes[2]))

    def _targets(self, ids: Array | None) -> Array:
        raise NotImplementedError

    def set_pushes(self, forces: Array) -> None:
        """On each character's pelvis from now on [N, 3], or on all alike [3]."""
        simulator = self.simulator
        if len(self.qpos) == len(simulator.qpos):
            simulator.push[:] = forces
            return
        assert isinstance(simulator, Simulator)
        for entity, force in zip(simulator.entities.values(), forces, strict=False):
            simulator.push_on(entity)[:] = force

    def _map_points(self) -> Array:
        roots = self.qpos[:, :7].tolist()
        frames = [(complex(x, y), complex(w, k) / complex(w + 1e-12, -k)) for x, y, _, w, _, _, k in roots]
        places, turns = np.array(frames).T[..., None, None]
        return np.asarray(places + turns * MAP_POINTS)

    def _height_maps(self) -> Array:
        return self.terrain.height(self._map_points())

    def step(self, ids: Array | None = None) -> tuple[Array, Array]:
        """Advance the worlds `ids`, or all; return their PD targets and which of them diverged."""
        ctrl = self._targets(ids).reshape(-1, self.simulator.sizes[2])
        if self.late:
            rows = np.arange(len(self._chosen)) if ids is None else ids
            ctrl, self._chosen[rows] = self._chosen[rows] if self.time else ctrl, ctrl
        self.time += 1
        return ctrl, self._simulate(ctrl, ids)

    def _simulate(self, ctrl: Array, ids: Array | None) -> Array:
        return self.simulator.step(ctrl, ids)

    def run(self, lengths: Sequence[int], pushes: Array | None = None) -> list[Recording]:
        """Record each world for its number of frames, the first included. Pushes are [frames - 1, N or 1, 3]."""
        simulator = self.simulator
        ends = np.array(lengths)
        first = ends.cumsum() - ends
        qpos, qvel, ctrl = (np.empty((ends.sum(), size)) for size in simulator.sizes)
        qpos[first], qvel[first] = simulator.qpos, simulator.qvel
        while len(ids := np.flatnonzero(ends > self.time + 1)):
            # These characters go on together until one of them ends.
            some, who = (None, slice(None)) if len(ids) == len(ends) else (ids, ids)
            starts = first[ids] if len(ids) > 1 else int(first[ids[0]])
            for time in range(self.time, ends[ids].min() - 1):
                if pushes is not None:
                    self.set_pushes(pushes[time])
                ctrl[starts + time], diverged = self.step(some)
                qpos[starts + time + 1], qvel[starts + time + 1] = simulator.qpos[who], simulator.qvel[who]
                if np.count_nonzero(diverged):
                    ends[ids[diverged]] = self.time
                    break
        return [
            Recording(qpos[row : row + end], qvel[row : row + end], ctrl[row : row + end - 1], bool(end < length))
            for row, end, length in zip(first, ends, lengths, strict=True)
        ]


class ControllerRunner(Runner):
    """Run by the controller and the adapter, on what each character's planner shows. They share one world."""

    def __init__(
        self,
        body: Body,
        qpos: Array,
        qvel: Array,
        planners: Sequence[Planner],
        noise: Array,
        weights: str | Path | None,
        *,
        backend: Backend = "mujoco",
        walkers: Walkers | None = None,
        students: tuple[Scope, ...] = (ROUTES,),
    ) -> None:
        """The characters of one world give way to each other; given `walkers`, so do those of different worlds."""
        self.inputs = controller_inputs(body, len(qpos))
        self.inputs["noise"][:] = noise
        self._reference = reference_inputs(body, len(qpos))
        buffers = self.inputs | self._reference
        self.networks = Networks(weights, body, buffers, students)
        policy = self.networks.controller
        super().__init__(body, qpos, qvel, policy, planners[0].world, backend)
        self.planners = planners
        self.walkers = walkers or (Walkers(len(qpos)) if len(qpos) > len(self.simulator.qpos) else None)
        self.grasps: list[list[Grasp]] = [[] for _ in self.simulator.qpos]
        """Those of each world so far."""
        for who, planner in enumerate(planners):
            planner.navigator.surroundings = self._surroundings(planner.world, who)
            if not policy.takes("past_ctrl"):
                planner.limit_speed(RUNNING_SPEED)
        self.ankles = body.indices(*body.joint_sets["feet"])
        self.head = body.index("head")
        self.planner = CrowdPlanner(planners, buffers, expert=bool(policy.card.get("expert")))
        # The graph's defaults stand in for inputs that are not in use.
        self.fed = {name: rows for name, rows in self.inputs.items() if name not in OPTIONAL_INPUTS}
        if not self.terrain.is_flat or (self.floor.has_steps and policy.takes("ground")):
            self.fed["ground"] = self.inputs["ground"]
        if policy.takes("idle_time"):
            self.fed["idle_time"] = self.inputs["idle_time"]
        self.prepare_for([command for planner in planners for command in planner.commands])
        self.past = np.repeat(body.kinematics(qpos)[0][:, None], _MEMORY, 1).astype(np.float32)
        self._applied = np.zeros((len(qpos), _MEMORY, len(body.authority)), np.float32)

    def _surroundings(self, world: World, who: int) -> Surroundings:
        row, character = divmod(who, world.character_count)
        hands = None
        if world.movable and isinstance(self.simulator, Simulator):
            hands = Hands(self.simulator, row, character, self.body.joint_sets["hands"], self.grasps[row])
        return Surroundings(self.body, world, self.simulator.qpos[row], who, self.walkers, hands)

    def _height_maps(self) -> Array:
        """With any low objects, but for one that is being sat on."""
        points = self._map_points()
        heights = self.terrain.height(points)
        for who, planner in enumerate(self.planners if self.floor.has_steps else ()):
            ankles = self.past[who, self.time % _MEMORY - 1, self.ankles]
            self.floor.raise_map(heights[who], points[who], ankles[ankles[:, 2].argmin()], planner.posture.furniture)
        return heights

    def prepare_for(self, commands: Sequence[Command]) -> None:
        """Check that the weights can do these, and load or feed whatever more they need."""
        needs = {need for command in commands for need in command.needs(self.body)}
        for need, (ability, names) in _TOKENS.items():
            if need in needs:
                self.policy.require(names[0], ability)
                self.fed |= {name: self.inputs[name] for name in names}
        if needs & {"adapter", "parts"} and "parts" not in self.fed:
            self.hide(0)
        if "adapter" in needs:
            self.networks.load_adapter()
        if self.networks.takes_reference:
            self.fed |= self._reference

    def hide(self, parts: Array | float) -> None:
        """Hide parts [N, P] from the controller, with no adapter to move them."""
        self.fed["parts"] = self.inputs["parts"]
        self.fed["parts"][:] = parts
        if self.policy.takes("past_ctrl"):
            self.fed["past_ctrl"] = self.inputs["past_ctrl"]

    def _targets(self, ids: Array | None) -> Array:
        qpos, qvel = self.qpos, self.qvel
        inputs = self.fed
        now = self.time % _MEMORY
        stepped = range(len(qpos)) if ids is None else ids.tolist()
        grounds = np.zeros(len(qpos))
        if "ground" in inputs:
            inputs["ground"][:] = self._height_maps()
            grounds = inputs["ground"].reshape(len(qpos), -1).dot(NEAR_ROOT)
        if self.walkers:
            self.walkers.positions[:] = qpos[:, 0] + 1j * qpos[:, 1]
        self.planner.step(self.time, stepped, qpos, qvel, self.past[:, now - 1, self.head], grounds)
        inputs["qpos"][:], inputs["qvel"][:] = qpos, qvel
        self.past.take(_RECALLED[now], 1, inputs["past_pos"], "wrap")
        if "past_ctrl" in inputs:
            self._applied.take(_LATEST[now], 1, inputs["past_ctrl"], "wrap")
        ctrl, positions = self._infer(inputs if ids is None else {name: rows[ids] for name, rows in inputs.items()})
        rows = slice(None) if ids is None else ids
        self.past[rows, now] = positions
        self.planner.adjust(stepped, ctrl)
        self._applied[rows, now] = ctrl
        return ctrl

    def _infer(self, inputs: Mapping[str, Array]) -> list[Array]:
        return self.networks.act(inputs)


class TrackerRunner(Runner):
    """Run by the tracker, each on a whole clip."""

    def __init__(self, body: Body, clips: Sequence[Array], weights: str | Path | None, world: World) -> None:
        super().__init__(body, *clip_starts(body, clips, world), OnnxPolicy(weights, "tracker", body), world)
        lengths = np.array([len(clip) for clip in clips])
        self.first, self.last = lengths.cumsum() - lengths, lengths.cumsum() - 1
        self.ref_qpos = np.concatenate(clips, dtype=np.float32)
        self.ref_qvel = np.concatenate([body.velocities(clip) for clip in clips], dtype=np.float32)

    def _targets(self, ids: Array | None) -> Array:
        who = slice(None) if ids is None else ids
        frames = np.minimum(self.first[who, None] + self.time + TRACKER_AHEAD, self.last[who, None])
        state = {
            "qpos": self.qpos[who].astype(np.float32),
            "qvel": self.qvel[who].astype(np.float32),
        }
        if not self.terrain.is_flat:
            state["ground"] = self._height_maps()[who].astype(np.float32)
        return self.policy(state | {"ref_qpos": self.ref_qpos[frames], "ref_qvel": self.ref_qvel[frames]})[0]


def clip_starts(body: Body, clips: Sequence[Array], world: World = EMPTY) -> tuple[Array, Array]:
    """The `qpos` and `qvel` with which each clip begins."""
    qpos = np.array([body.clear_of(clip[0], world.terrain.under) for clip in clips])
    return qpos, np.array([body.velocities(clip[:2])[0] for clip in clips])
