"""Carries the humanoid's motion onto a robot, frame after frame, by mink's differential inverse kinematics.

All that is asked of the robot is linear in points on its links, so it makes a single task.
"""

import mink
import mujoco
import numpy as np

from maskmime.body import CONTROL_HZ, Robot, humanoid
from maskmime.geometry.rotations import Array, about_axis, dot, heading, matrix_to_quat, norm, rotate, unit

_SIDES = {"left": 1, "right": -1}
_SOLE = 25.0
_HIPS = 5.0, 5.0, 3.0
"""Weights on metres. The others are on radians."""
_BONES = {("hip", "knee"): 0.25, ("knee", "ankle"): 0.25, ("shoulder", "elbow"): 0.7, ("elbow", "hand"): 0.7}
_AXES = {"pelvis": (0.7, 0.7, 0.9), "spine3": (0.7, 0.7, 0.9)}
_LIMB_AXES = {"hip": (0, 0.5, 0), "shoulder": (0.15, 0, 0), "wrist": (0.07, 0.12, 0.07)}
_POSTURE = 0.07
_DAMPING = 0.02
_KNEE_ROOM = 0.012
"""The hips are lowered by this share of a leg, so that no knee is locked."""
_ELBOW_ROOM = 0.15
"""Radians by which hanging arms are held out, to clear the wide hips of a robot."""
_WIDENING = 0.5
"""The feet part by this share of what the hips are wider."""
MOST_SPEED = 13.0
"""Radians a second, for every hinge."""
_LIMIT_MARGIN = 0.01
_STEPS, _FIRST_STEPS = 2, 30


class _Points(mink.Task):  # type: ignore[misc]
    """Weighted sums [R, P] of points on the model's bodies are to equal `target` [R, 3]."""

    def __init__(self, model: mujoco.MjModel, bodies: Array, offsets: Array, sums: Array, costs: Array) -> None:
        super().__init__(cost=costs.ravel())
        self.bodies, self.offsets, self.sums = bodies, offsets, sums
        self.target = np.zeros((len(sums), 3))
        moves = np.zeros((model.nbody, model.nv))
        for body in range(1, model.nbody):
            moves[body] = moves[model.body_parentid[body]] + (model.dof_bodyid == body)
        self.moves = moves[bodies]

    def _points(self, data: mujoco.MjData) -> Array:
        return np.asarray(data.xpos[self.bodies] + rotate(data.xmat[self.bodies].reshape(-1, 3, 3), self.offsets))

    def compute_error(self, configuration: mink.Configuration) -> Array:
        return np.asarray(self.sums @ self._points(configuration.data) - self.target).ravel()

    def compute_jacobian(self, configuration: mink.Configuration) -> Array:
        data = configuration.data
        # Each degree of freedom moves a point at v + w x r, where r is measured from the centre of mass.
        wx, wy, wz, vx, vy, vz = data.cdof.T
        r = self._points(data) - data.subtree_com[1]
        field = np.array([[vx, vy, vz], [0 * wx, wz, -wy], [-wz, 0 * wx, wx], [wy, -wx, 0 * wx]]).reshape(4, -1)
        each = (field[0] + r @ field[1:]).reshape(len(r), 3, -1) * self.moves[:, None]
        return np.asarray(self.sums @ each.reshape(len(r), -1)).reshape(-1, len(wx))


class Follower:
    """Retargets the humanoid's poses onto one robot. Each call to `follow` goes on from the last."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self.figure = robot, humanoid()
        legs = (
            norm(np.diff(body.t_pose[body.indices("left_hip", "left_ankle")], axis=0)) for body in (robot, self.figure)
        )
        self.leg, usual = (float(length[0]) for length in legs)
        self.scale = self.leg / usual
        self.bones = [robot.indices(f"{side}_{a}", f"{side}_{b}") for side in _SIDES for a, b in _BONES]
        weights = _AXES | {f"{side}_{role}": own for side in _SIDES for role, own in _LIMB_AXES.items()}
        self.axes = [(robot.index(name), axis, w) for name, own in weights.items() for axis, w in enumerate(own) if w]
        model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{robot.links_xml}</worldbody></mujoco>")
        self.configuration = mink.Configuration(model)
        self.points = self._task(model)
        self.posture = mink.PostureTask(model, _POSTURE)
        self.posture.set_target(robot.standing)
        self.limits = [
            mink.ConfigurationLimit(model, gain=0.6, min_distance_from_limits=_LIMIT_MARGIN),
            mink.VelocityLimit(model, dict.fromkeys(robot.hinges.names, MOST_SPEED)),
        ]
        self.begun = False

    def _task(self, model: mujoco.MjModel) -> _Points:
        """In the order of `_targets`."""
        robot, origin = self.robot, np.zeros(3)
        ankles, hips = (robot.indices(*(f"{side}_{role}" for side in _SIDES)) for role in ("ankle", "hip"))
        rows = [([(link, point, 1.0)], [_SOLE] * 3) for link in ankles for point in robot.soles[robot.names[link]]]
        rows += [([(link, origin, 0.5) for link in hips], list(_HIPS))]
        for (start, end), weight in zip(self.bones, [*_BONES.values()] * 2, strict=True):
            share = 1 / float(norm(robot.t_pose[end] - robot.t_pose[start]))
            rows += [([(end, origin, share), (start, origin, -share)], [weight] * 3)]
        rows += [([(link, np.eye(3)[axis], 1), (link, origin, -1)], [weight] * 3) for link, axis, weight in self.axes]
        terms = [(row, *term) for row, (own, _) in enumerate(rows) for term in own]
        owners, links, offsets, shares = (np.array(column) for column in zip(*terms, strict=True))
        sums = (np.arange(len(rows))[:, None] == owners) * shares
        bodies = np.array([model.body(robot.names[link]).id for link in links])
        return _Points(model, bodies, offsets, sums, np.array([costs for _, costs in rows]))

    def _sole(self, side: str, positions: Array, rotations: Array, soles: Array) -> Array:
        """The robot's [T, 3, 3]. It rolls over heel and toe where the humanoid does, and is as clear of the floor."""
        robot, figure, name = self.robot, self.figure, f"{side}_ankle"
        ankle, hip = robot.indices(name, f"{side}_hip")
        turn, own, usual = rotations[:, ankle], robot.soles[name], self.scale * figure.soles[name]
        level = about_axis(2, heading(turn))
        on_toes = turn[:, 2, :1] < 0
        pivot = np.where(on_toes, (usual - own)[1:].mean(0), (usual - own)[0])
        wider = _WIDENING * (robot.t_pose[hip] - self.scale * figure.t_pose[hip]) * [0, 1, 0]
        origin = self.scale * positions[:, ankle] + rotate(turn, pivot) + rotate(level, wider - pivot)
        points = origin[:, None] + rotate(turn[:, None], own)
        points[..., 2] += (self.scale * soles[..., 2].min(1).clip(min=0) - points[..., 2].min(1))[:, None]
        return np.asarray(points)

    def _targets(self, qpos: Array) -> Array:
        """[T, R, 3]."""
        figure = self.figure
        positions, rotations = figure.kinematics(qpos)
        feet = zip(_SIDES, np.split(figure.sole_points(qpos), 2, 1), strict=True)
        soles = [self._sole(side, positions, rotations, own) for side, own in feet]
        hips = self.scale * positions[:, figure.indices("left_hip", "right_hip")].mean(1)
        ankle = figure.index("left_ankle")
        hips[:, 2] += self.robot.t_pose[ankle, 2] - self.scale * figure.t_pose[ankle, 2] - _KNEE_ROOM * self.leg
        bones = [unit(positions[:, end] - positions[:, start]) for start, end in self.bones]
        chest = rotations[:, figure.index("spine3")]
        for row, (start, _) in enumerate(self.bones):
            if figure.names[start] in figure.parts["arms"]:
                hanging = -dot(bones[row], chest[..., 2]).clip(max=0)[:, None]
                bones[row] = unit(bones[row] + _ELBOW_ROOM * hanging * np.sign(figure.t_pose[start, 1]) * chest[..., 1])
        axes = [rotations[:, link, :, axis] for link, axis, _ in self.axes]
        return np.concatenate([*soles, np.stack([hips, *bones, *axes], 1)], 1)

    def _step(self) -> None:
        seconds = 1 / CONTROL_HZ / _STEPS
        tasks = self.points, self.posture
        velocity = mink.solve_ik(self.configuration, tasks, seconds, "daqp", _DAMPING, limits=self.limits)
        self.configuration.integrate_inplace(velocity, seconds)

    def follow(self, qpos: Array) -> Array:
        """The robot's poses for the humanoid's [T, nq], with the path scaled to its legs."""
        poses = np.empty((len(qpos), len(self.robot.standing)))
        for frame, target in enumerate(self._targets(qpos)):
            self.points.target = target
            if not self.begun:
                root = [*self.scale * qpos[0, :3], *matrix_to_quat(self.figure.local_rotations(qpos[0])[0])]
                self.configuration.update(np.concatenate([root, self.robot.standing[7:]]))
            for _ in range(_STEPS if self.begun else _FIRST_STEPS):
                self._step()
            poses[frame] = self.configuration.q
            self.begun = True
        # An ankle at its limit can leave the edge of a sole in the floor.
        poses[:, 2] -= self.robot.sole_points(poses)[..., 2].min(1).clip(max=0)
        return poses
